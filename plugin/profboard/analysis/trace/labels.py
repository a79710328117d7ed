"""Events' names, and the word for what each is, which gives it its colour."""

import msgspec
import numpy as np

from profboard.analysis.kernel_names import classify
from profboard.analysis.trace.lanes import Source
from profboard.analysis.trace.numbers import differences, pack_numbers
from profboard.model.arrays import Ints
from profboard.model.events import Kind

_LONGEST_NAME = 240
_KINDS = len(Kind)
_CATEGORIES: dict[int, str] = {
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


class Labels(msgspec.Struct):
    """In columns, as a wide window has thousands: each step has a name of its own."""

    name: list[str]
    """Cut short if it is very long."""
    name_id: str
    """One more than in a search's `name_ids`, and 0 for steps and phases."""
    category: str
    """Positions in `categories`."""
    categories: list[str | None]


class LabelList:
    """Collects the labels of one reply, each once."""

    def __init__(self) -> None:
        self._numbers: dict[Source, Ints] = {}
        """For each name and kind, one more than its label's position, or 0."""
        self._names: list[str] = []
        self._name_ids: list[Ints] = [np.zeros(0, np.int64)]
        self._category: list[Ints] = [np.zeros(0, np.int64)]
        self._categories: dict[str | None, int] = {}

    def add(self, source: Source, rows: Ints) -> tuple[Ints, Ints]:
        """The positions of the labels that these rows use, and which of those each row has."""
        codes = source.name[rows].astype(np.int64) * _KINDS + source.kind[rows]
        ordered = np.sort(codes)
        distinct = ordered[differences(ordered, -1) > 0]
        if source not in self._numbers:
            self._numbers[source] = np.zeros(len(source.names) * _KINDS, np.int32)
        numbers = self._numbers[source]
        if len(new := distinct[numbers[distinct] == 0]):
            numbers[new] = np.arange(len(new)) + (len(self._names) + 1)
            self._append(source, *np.divmod(new, _KINDS))
        return numbers[distinct] - 1, distinct.searchsorted(codes)

    def packed(self) -> Labels:
        name_ids, category = (pack_numbers(np.concatenate(each)) for each in (self._name_ids, self._category))
        return Labels(self._names, name_ids, category, list(self._categories))

    def _append(self, source: Source, name_ids: Ints, kinds: Ints) -> None:
        is_event, category = source.first_id is not None, np.empty(len(kinds), np.int64)
        for kind in set(kinds.tolist()):
            here = kinds == kind
            words: list[str | None] = [_CATEGORIES.get(kind)]
            if kind not in _CATEGORIES:
                # A kernel's name tells its family, and a phase's name is its category.
                names = [source.names[name_id] for name_id in name_ids[here].tolist()]
                words = [category_of(kind, name) if is_event else name for name in names]
            category[here] = [self._categories.setdefault(word, len(self._categories)) for word in words]
        self._names += [source.names[name_id][:_LONGEST_NAME] for name_id in name_ids.tolist()]
        self._name_ids.append((name_ids + 1) * is_event)
        self._category.append(category)


def category_of(kind: int, name: str) -> str | None:
    """A kernel's is its family. None where the file's events mean nothing to us."""
    return _CATEGORIES.get(kind) or (classify(name)[0] if kind == Kind.KERNEL else None)


def kind_name(kind: int) -> str:
    return Kind(kind).name.lower()
