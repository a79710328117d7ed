"""Keep a server's catalog current without making a request wait for a slow scan."""

import logging
import threading
import time

from profboard.logdir.catalog import Catalog
from profboard.logdir.discovery import Discovery

_FRESH_SECONDS = 1.0
# Each listing of an object store is paid for.
_REMOTE_FRESH_SECONDS = 10.0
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
        began, is_first = time.monotonic(), self._catalog.scanning
        try:
            catalog = self._discovery.scan(self._publish if is_first else None)
        except Exception as error:
            logging.getLogger(__name__).exception("Scanning the logdir failed")
            catalog = Catalog(self._catalog.runs, warnings=(f"Scanning the logdir failed: {error}",))
        self._publish(catalog)
        now = time.monotonic()
        least = _REMOTE_FRESH_SECONDS if self._discovery.is_remote else _FRESH_SECONDS
        # The first scan opens every file, so it says little about the next.
        rest = 0 if is_first else _REST_PER_SCAN * (now - began)
        with self._lock:
            self._fresh_until = now + max(least, rest)
            self._scan = None

    def _publish(self, catalog: Catalog) -> None:
        # An unchanged catalog is kept, since its runs remember their fingerprints.
        changed = catalog != self._catalog
        if changed or self._catalog.scanning:
            self._catalog = catalog
        self.revision += changed
