"""Keep a server's catalog current without making a request wait for a slow scan."""

import logging
import threading
import time

from profboard.logdir.catalog import Catalog
from profboard.logdir.discovery import Discovery

_FRESH_SECONDS = 1.0
# A large logdir is scanned less often, so that scanning takes a small part of the server's time.
_REST_PER_SCAN = 5


class Watcher:
    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery
        self._lock = threading.Lock()
        self._scan: threading.Thread | None = None
        self._fresh_until = 0.0
        self._catalog = Catalog(scanning=True)
        self.revision = 0
        """Grows whenever a file appears, changes or goes."""

    def catalog(self, wait: float) -> Catalog:
        """The latest catalog. If a scan is due, it gets `wait` seconds to finish."""
        with self._lock:
            if self._scan is None and time.monotonic() >= self._fresh_until:
                self._scan = threading.Thread(target=self._refresh, name="profboard-scan", daemon=True)
                self._scan.start()
            elif not self._catalog.scanning:
                return self._catalog
            scan = self._scan
        if scan is not None:
            scan.join(wait)
        return self._catalog

    def _refresh(self) -> None:
        began = time.monotonic()
        try:
            catalog = self._discovery.scan()
        except Exception as error:
            logging.getLogger(__name__).exception("Scanning the logdir failed")
            catalog = Catalog(self._catalog.runs, warnings=(f"Scanning the logdir failed: {error}",))
        now = time.monotonic()
        with self._lock:
            self.revision += catalog != self._catalog
            self._catalog = catalog
            self._fresh_until = now + max(_FRESH_SECONDS, _REST_PER_SCAN * (now - began))
            self._scan = None
