"""The word for what an event is, which gives it its colour."""

import functools

from profboard.analysis.kernel_names import classify
from profboard.model.events import Kind

_CATEGORIES = {
    Kind.STEP: "step",
    Kind.RANGE: "user_range",
    Kind.FRAMEWORK: "framework",
    Kind.OPERATOR: "operator",
    Kind.OPERATOR_PART: "framework",
    Kind.COMMUNICATION: "communication",
    Kind.RUNTIME: "runtime",
    Kind.FUNCTION: "python",
    Kind.MODULE: "module",
    Kind.COPY: "copy",
    Kind.SET: "set",
    Kind.ANNOTATION: "user_range",
    Kind.SYNC: "sync",
    Kind.OVERHEAD: "other",
}


@functools.lru_cache(maxsize=1 << 14)
def category_of(kind: int, name: str) -> str | None:
    """A kernel's is its family. None where the file's events mean nothing to us."""
    return classify(name)[0] if kind == Kind.KERNEL else _CATEGORIES.get(Kind(kind))


def kind_name(kind: int) -> str:
    return Kind(kind).name.lower()
