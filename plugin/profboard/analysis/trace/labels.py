"""Events' names, and the word for what each is, which gives it its colour."""

import itertools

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
        self._positions: dict[Source, dict[int, int]] = {}
        self._names: list[str] = []
        self._name_ids: list[int] = []
        self._categories: list[str | None] = []

    def add(self, source: Source, rows: Ints) -> tuple[Ints, Ints]:
        """The positions of the labels that these rows use, and which of those each row has."""
        codes = source.name[rows].astype(np.int64) * _KINDS + source.kind[rows]
        ordered = np.sort(codes)
        distinct = ordered[differences(ordered, -1) > 0]
        used, positions = distinct.tolist(), self._positions.setdefault(source, {})
        if new := [code for code in used if code not in positions]:
            positions.update(zip(new, itertools.count(len(self._names))))
            self._append(source, *np.divmod(new, _KINDS))
        return np.array([positions[code] for code in used]), distinct.searchsorted(codes)

    def packed(self) -> Labels:
        categories = {category: at for at, category in enumerate(dict.fromkeys(self._categories))}
        return Labels(
            [name[:_LONGEST_NAME] for name in self._names],
            pack_numbers(np.array(self._name_ids, np.int64)),
            pack_numbers(np.array([categories[each] for each in self._categories], np.int64)),
            list(categories),
        )

    def _append(self, source: Source, name_ids: Ints, kinds: Ints) -> None:
        names = [source.names[name_id] for name_id in name_ids.tolist()]
        categories = map(category_of, kinds.tolist(), names)
        self._names += names
        if source.first_id is None:
            self._name_ids += [0] * len(names)
            self._categories += [each or name for each, name in zip(categories, names, strict=True)]
        else:
            self._name_ids += (name_ids + 1).tolist()
            self._categories += categories


def category_of(kind: int, name: str) -> str | None:
    """A kernel's is its family. None where the file's events mean nothing to us."""
    return _CATEGORIES.get(kind) or (classify(name)[0] if kind == Kind.KERNEL else None)


def kind_name(kind: int) -> str:
    return Kind(kind).name.lower()
