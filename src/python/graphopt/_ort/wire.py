"""Enough of protobuf's wire format to skim an ONNX model and write a small one, without the onnx package."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


@dataclass(frozen=True)
class Message:
    """A range of a file. Reading one that is malformed raises ValueError."""

    file: BinaryIO
    begin: int
    end: int

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            (byte,) = self.file.read(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("a number is too long")

    def _values(self, field: int) -> Iterator["int | Message"]:
        position = self.begin
        while position < self.end:
            self.file.seek(position)
            number, wire_type = divmod(self._varint(), 8)
            if wire_type in _FIXED_BYTES:
                position = self.file.tell() + _FIXED_BYTES[wire_type]
                continue
            value, start = self._varint(), self.file.tell()
            position = start + (value if wire_type == _DELIMITED else 0)
            if wire_type not in (_VARINT, _DELIMITED) or position > self.end:
                raise ValueError("a field is malformed")
            if number == field:
                yield Message(self.file, start, position) if wire_type == _DELIMITED else value

    def messages(self, field: int, *inner: int) -> Iterator["Message"]:
        """Those at the end of this path of field numbers."""
        for value in self._values(field):
            if isinstance(value, Message):
                yield from value.messages(*inner) if inner else (value,)

    def number(self, field: int) -> int | None:
        return next((value for value in self._values(field) if isinstance(value, int)), None)

    def string(self, field: int) -> bytes:
        for value in self.messages(field):
            self.file.seek(value.begin)
            return self.file.read(value.end - value.begin)
        return b""


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def field(number: int, *parts: int | bytes) -> bytes:
    """One number, or else a string or message in parts."""
    if parts and isinstance(parts[0], int):
        return _varint(number * 8 + _VARINT) + _varint(parts[0])
    contents = b"".join(part for part in parts if isinstance(part, bytes))
    return _varint(number * 8 + _DELIMITED) + _varint(len(contents)) + contents
