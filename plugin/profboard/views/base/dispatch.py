"""Call a view with options given as text, and keep the results that took long."""

import re
import time
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from profboard.analysis.result import Result
from profboard.errors import UsageError
from profboard.store.mapping import release_pages
from profboard.views.base.selection import Selection
from profboard.views.base.view import Answer, Download, Options, signature

Parsed = TypeVar("Parsed", bound=Options)

_WORTH_KEEPING_SECONDS = 0.05
_READ_MUCH_SECONDS = 1.0


def call(answer: Answer, selection: Selection, values: Mapping[str, Any]) -> Result | Download:
    """Values that the view has no option for are ignored."""
    options = parse_options(signature(answer)[0], values)
    store, files = selection.store, (selection.span.main,)
    # The run's files are in the name, as a view may read any of them.
    state = selection.step_range, selection.worker.name, selection.span.name, selection.run.fingerprint
    name = repr((answer.__module__, answer.__name__, options, state))
    kept: Result | None = store.get(files, name)
    if kept is not None:
        return kept
    began = time.monotonic()
    result = answer(selection, options)
    if isinstance(result, Download):
        return result
    result = msgspec.structs.replace(
        result, warnings=list(dict.fromkeys(selection.warnings + result.warnings))
    )
    seconds = time.monotonic() - began
    if seconds >= _WORTH_KEEPING_SECONDS and selection.is_cacheable and selection.has_read_files:
        store.put(files, name, result)
    if seconds >= _READ_MUCH_SECONDS:
        release_pages()
    return result


def parse_options(kind: type[Parsed], values: Mapping[str, Any]) -> Parsed:
    given = {key: value for key, value in values.items() if value is not None and value != ""}
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        if missing := re.fullmatch(r"Object missing required field `(\w+)`", str(error)):
            raise UsageError(f'This needs the option "{missing[1]}".') from None
        raise UsageError(f"Wrong option: {str(error).replace('$.', '')}.") from None
