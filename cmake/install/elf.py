"""What a shared library or a program needs and offers, through binutils and the dynamic loader."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Symbol(NamedTuple):
    name: str
    version: str  # Empty if it has none.


def needed_sonames(binary: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.+)\]", _output("readelf", "--dynamic", binary))


def needed_versions(binary: Path, soname: str) -> set[str]:
    """The version names that the loader insists on finding in the library `soname`."""
    listing = _output("objdump", "--private-headers", binary)
    section = re.search(rf"required from {re.escape(soname)}:\n((?: +0x.*\n)+)", listing)
    return {line.split()[-1] for line in section[1].splitlines()} if section else set()


def rename_needed_version(binary: Path, old: str, new: str) -> None:
    """In place, so the names have one length."""
    contents, sections = bytearray(binary.read_bytes()), _output("objdump", "--section-headers", binary)
    for section, spell in ((".dynstr", _spelled), (".gnu.version_r", _hash_of)):
        ((size, offset),) = re.findall(rf" {re.escape(section)} +(\w+) +\w+ +\w+ +(\w+)", sections)
        place = slice(int(offset, 16), int(offset, 16) + int(size, 16))
        contents[place] = contents[place].replace(spell(old), spell(new))
    binary.write_bytes(contents)


def _spelled(name: str) -> bytes:
    return f"{name}\0".encode()


def _hash_of(name: str) -> bytes:
    """System V's."""
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value.to_bytes(4, sys.byteorder)


def defined_symbols(binary: Path) -> set[Symbol]:
    # Type A marks the names of versions, which sit in the same table.
    return {symbol for kind, symbol in _symbols(binary) if kind not in "UwvA"}


def undefined_symbols(binary: Path) -> set[Symbol]:
    return {symbol for kind, symbol in _symbols(binary) if kind in "Uwv"}


def loaded_libraries(binary: Path) -> dict[str, Path]:
    """Every library that loads with `binary`, directly or not, by soname."""
    listing = _output("ldd", binary)
    return {soname: Path(path) for soname, path in re.findall(r"(\S+) => (/.*) \(0x", listing)}


def loader_complaints(binary: Path) -> list[str]:
    """The libraries, versions and symbols that `binary` would not find with no environment variable set."""
    environment = {"PATH": os.environ["PATH"]}
    result = subprocess.run(
        ["ldd", "-r", binary], env=environment, capture_output=True, text=True, check=False
    )
    return re.findall(r"\S.*not found.*|undefined symbol.*", result.stdout + result.stderr)


def _symbols(binary: Path) -> list[tuple[str, Symbol]]:
    listing = _output("nm", "--dynamic", "--with-symbol-versions", "--portability", binary)
    rows = re.findall(r"^([^@\s]+)@*(\S*) (\w)", listing, re.MULTILINE)
    return [(kind, Symbol(name, version)) for name, version, kind in rows]


def _output(*command: str | Path) -> str:
    return subprocess.check_output(command, env=os.environ | {"LC_ALL": "C"}, text=True)
