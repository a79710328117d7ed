"""Look into the start of a protobuf message, which the protobuf package reads only whole."""

from collections.abc import Iterator
from typing import NamedTuple

_VARINT, _SIZED = 0, 2


class Field(NamedTuple):
    number: int
    value: int | memoryview
    """A number, or as much of the content as is there."""
    end: int
    """Where the field ends by its own account."""


def fields(data: memoryview) -> Iterator[Field]:
    """Stops where the data does, or at a field that is neither a whole number nor sized."""
    at = 0
    while (tag := _varint(data, at)) and (after := _varint(data, tag[1])):
        number, wire_type = divmod(tag[0], 8)
        value, at = after
        if wire_type == _VARINT:
            yield Field(number, value, at)
        elif wire_type == _SIZED:
            yield Field(number, data[at : at + value], at + value)
            at += value
        else:
            return


def find(data: memoryview, *path: int) -> Iterator[int | memoryview]:
    """The values under these field numbers, from the outermost message inwards."""
    for field in fields(data):
        if field.number == path[0]:
            if len(path) == 1:
                yield field.value
            elif isinstance(field.value, memoryview):
                yield from find(field.value, *path[1:])


def _varint(data: memoryview, at: int) -> tuple[int, int] | None:
    value = 0
    for position, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            return value, at + position + 1
    return None
