"""The records of a snapshot, checked as they are taken from the unpickled data."""

import re
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from profboard.errors import UnreadableError
from profboard.model.arrays import NONE
from profboard.parsers.batch import Batch

T = TypeVar("T")
Size = Annotated[int, Meta(ge=0, le=2**62)]
Microseconds = Annotated[int, Meta(ge=0, le=2**62 // 1000)]
DeviceIndex = Annotated[int, Meta(ge=-1, le=1023)]

_LONGEST_NAME = 300
_MOST_FRAMES = 2000
_NATIVE_FILE = re.compile(r"^\?*$|\.(c|cc|cpp|cu|cuh|h|hpp|inc|S|so[\d.]*|dll)$")
_NATIVE_OPERATOR = re.compile(r"at::_ops::(\w+)::call|torch::autograd::generated::(\w+)::apply")


class Entry(Struct, gc=False):
    action: str
    size: Size = 0
    addr: Size = 0
    time_us: Microseconds | None = None
    frames: Any = None


class Block(Struct, gc=False):
    size: Size
    state: str
    address: Size | None = None
    requested_size: Size | None = None
    frames: Any = None
    history: Any = None
    """Where PyTorch 2.0 and earlier keep the frames."""


class BlockHistory(Struct, gc=False):
    frames: Any = None


class Segment(Struct, gc=False):
    address: Size
    total_size: Size
    device: DeviceIndex = 0
    stream: Size | None = None
    segment_type: Annotated[str, Meta(max_length=32)] | None = None
    segment_pool_id: tuple[Size, Size] | None = None
    blocks: Any = None


class Annotation(Struct, gc=False):
    stage: str
    name: str
    time_us: Microseconds


class Frame(Struct, gc=False):
    name: str = ""
    filename: str = ""
    line: Annotated[int, Meta(ge=-(2**62), le=2**62)] | None = None


class Reader:
    """A pickle can name one list a million times, so the work is counted against the file's size."""

    def __init__(self, size: int, batch: Batch) -> None:
        self._budget = size + 100_000
        self._batch = batch
        self._names: dict[int, str | None] = {}
        self._stacks: dict[int, int] = {}

    def listed(self, value: Any, what: str) -> list[Any]:
        if value is None:
            return []
        if not isinstance(value, list):
            raise UnreadableError(f"it is not a memory snapshot: its {what} are not a list")
        self._spend(len(value))
        return value

    def records(self, value: Any, kind: type[T], what: str) -> list[T]:
        items = self.listed(value, what)
        try:
            self._spend(sum(map(len, items)))
            return msgspec.convert(items, list[kind])  # type: ignore[valid-type]
        except (TypeError, ValueError, msgspec.ValidationError) as error:
            raise UnreadableError(
                f"it is not a memory snapshot: its {what} are malformed ({error})"
            ) from None

    def stack(self, frames: Any) -> int:
        """The id of these frames' stack. PyTorch shares frames and lists, so most are known by identity."""
        if not frames:
            return NONE
        if id(frames) not in self._stacks:
            try:
                names = list(map(self._names.__getitem__, map(id, self.listed(frames, "frames"))))
            except KeyError:
                self._learn(list({id(each): each for each in frames if id(each) not in self._names}.values()))
                names = [self._names[id(each)] for each in frames]
            stack = tuple(filter(None, reversed(names)))[-_MOST_FRAMES:]
            self._stacks[id(frames)] = int(self._batch.ids("stack", [stack or None])[0])
        return self._stacks[id(frames)]

    def _learn(self, frames: list[Any]) -> None:
        for each, frame in zip(frames, self.records(frames, Frame, "frames"), strict=True):
            name = self._names[id(each)] = _frame_name(frame)
            self._spend(len(name or "") // 32)

    def _spend(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise UnreadableError("its pickle repeats its own parts far more often than a snapshot does")


def text(value: str) -> str:
    """A pickle may hold lone surrogates, which no page or terminal takes."""
    return value.encode(errors="replace").decode()


def _frame_name(frame: Frame) -> str | None:
    """Of the dozens of C++ frames around each allocation, only operators and backward nodes are kept."""
    file, function = frame.filename[-_LONGEST_NAME:], frame.name[:_LONGEST_NAME]
    if not _NATIVE_FILE.search(file):
        return text(f"{file}({max(frame.line or 0, 0)}): {function}")
    native = _NATIVE_OPERATOR.match(function)
    return None if native is None else native[2] or f"aten::{native[1]}"
