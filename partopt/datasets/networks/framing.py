"""The frames around Protocol Buffers' fields, so that a model passes through a field at a time.

The library reads and writes only whole messages, which holds the weights two or three times over.
"""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


class Field(NamedTuple):
    """Where a field lies in a file."""

    number: int
    start: int
    content: int
    end: int

    def read(self, file: BinaryIO) -> bytes:
        """Return the field with its frame, which parses as a message of that one field."""
        file.seek(self.start)
        return file.read(self.end - self.start)


def fields(file: BinaryIO, start: int, end: int) -> Iterator[Field]:
    """Yield the fields of the message between two offsets; raise `ValueError` if it is none."""
    while start < end:
        file.seek(start)
        number, wire_type = divmod(_read_varint(file), 8)
        if wire_type in (_VARINT, _SIZED):
            value = _read_varint(file)
            size = value if wire_type == _SIZED else 0
        else:
            size = _FIXED_BYTES.get(wire_type, end)
        field = Field(number, start, file.tell(), file.tell() + size)
        if field.end > end:
            raise ValueError("a field runs past the end of its message")
        yield field
        start = field.end


def frame(number: int, size: int) -> bytes:
    """Return the tag and length that open a field of `size` bytes."""
    return bytes([*_varint(number * 8 + _SIZED), *_varint(size)])


def _varint(value: int) -> Iterator[int]:
    while value >= 0x80:
        yield value & 0x7F | 0x80
        value >>= 7
    yield value


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        (byte,) = file.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a number does not end")
