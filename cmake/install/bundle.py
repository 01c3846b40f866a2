"""Copies the libraries that graphopt needs into an installed tree, and hides them from host programs.

A host may use other releases of the same libraries, protobuf above all. So each copy gets a private soname,
or the loader would take one for the other, and private symbol names, or calls would cross between the two.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import elf
import libstdcxx_shim
import licences
from libstdcxx_shim import LIBSTDCXX

# What a process can hold only once, and every system has.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+))\.so")
OUR_LIBRARY = re.compile(r"libgraphopt\.so")
SYMBOL_SUFFIX = ".graphopt"  # Debuggers and profilers still demangle a name with a suffix like this.


def private_soname(soname: str) -> str:
    return f"libgraphopt-{soname.removeprefix('lib')}"


def find_libraries(binaries: Iterable[Path]) -> tuple[dict[str, Path], dict[str, Path]]:
    """What loads with the binaries, by soname: the libraries to bundle, and the system's."""
    loaded = {soname: path for binary in binaries for soname, path in elf.loaded_libraries(binary).items()}
    system = {soname: path for soname, path in loaded.items() if SYSTEM_LIBRARY.match(soname)}
    bundled = sorted(soname for soname in loaded.keys() - system.keys() if not OUR_LIBRARY.match(soname))
    return {soname: loaded[soname] for soname in bundled}, system


def symbol_names(libraries: Iterable[Path]) -> set[str]:
    return {symbol.name for library in libraries for symbol in elf.defined_symbols(library)}


class Patcher:
    """Makes a binary refer to the bundled libraries by their private names."""

    def __init__(self, patchelf: Path, sonames: Collection[str], symbols: set[str]) -> None:
        self._patchelf = patchelf
        self._sonames = sonames
        self._symbols = symbols

    def patch(self, binary: Path, search: Iterable[Path], *, use_shim: bool = False) -> None:
        self._rename_symbols(binary)
        self._rename_needed(binary, {*self._sonames, LIBSTDCXX} if use_shim else self._sonames)
        run_path = ":".join(f"$ORIGIN/{os.path.relpath(folder, binary.parent)}" for folder in search)
        self._run(binary, "--set-rpath", run_path)

    def set_soname(self, library: Path) -> None:
        self._run(library, "--set-soname", library.name)

    def _rename_symbols(self, binary: Path) -> None:
        names = {symbol.name for symbol in elf.defined_symbols(binary) | elf.undefined_symbols(binary)}
        with tempfile.NamedTemporaryFile("w") as renames:
            renames.writelines(f"{name} {name}{SYMBOL_SUFFIX}\n" for name in sorted(names & self._symbols))
            renames.flush()
            self._run(binary, "--rename-dynamic-symbols", renames.name)

    def _rename_needed(self, binary: Path, sonames: Collection[str]) -> None:
        options: list[str] = []
        for soname in elf.needed_sonames(binary):
            if soname in sonames:
                options += ["--replace-needed", soname, private_soname(soname)]
        self._run(binary, *options)

    def _run(self, binary: Path, *options: str) -> None:
        subprocess.run([self._patchelf, *options, binary], check=True)


def bundle(binaries: Mapping[Path, Path], folder: Path, compiler: Path, patchelf: Path) -> list[Path]:
    """`binaries` maps each of ours in the build tree, where it finds its libraries, to its installed copy.

    Returns the libraries that were copied.
    """
    dependencies, system = find_libraries(binaries)
    # What the system defines too, such as an instance of a standard template, is meant to be shared.
    private_symbols = symbol_names(dependencies.values()) - symbol_names(system.values())
    patcher = Patcher(patchelf, dependencies, private_symbols)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()

    gap = libstdcxx_shim.find_gap(dependencies.values(), libstdcxx_shim.system_libstdcxx(compiler))
    if gap.libraries:
        libstdcxx_shim.build_shim(gap, compiler, folder / private_soname(LIBSTDCXX))

    for soname, original in dependencies.items():
        copy = shutil.copyfile(original, folder / private_soname(soname))
        if original in gap.libraries:
            for version, private in gap.private_versions.items():
                elf.rename_needed_version(copy, version, private)
        patcher.set_soname(copy)
        patcher.patch(copy, [folder], use_shim=original in gap.libraries)
    for installed in binaries.values():
        patcher.patch(installed, [folder.parent, folder])
    return list(dependencies.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", type=Path, required=True)
    parser.add_argument("--patchelf", type=Path, required=True)
    parser.add_argument("--folder", type=Path, required=True, help="beside libgraphopt; it is replaced")
    parser.add_argument(
        "--binary", type=Path, required=True, action="append", nargs=2, metavar=("BUILT", "INSTALLED")
    )
    parser.add_argument("--licences", type=Path, help="the folder for them; it is replaced")
    parser.add_argument("--header", type=Path, action="append", default=[], help="of a library compiled in")
    parser.add_argument("--notice", action="append", default=[], nargs=2, metavar=("NAME", "FILE"))
    arguments = parser.parse_args()

    binaries = dict(arguments.binary)
    copied = bundle(binaries, arguments.folder, arguments.compiler, arguments.patchelf)

    if arguments.licences:
        licences.collect([*copied, *arguments.header], arguments.notice, arguments.licences)

    if complaints := sorted({line for binary in binaries.values() for line in elf.loader_complaints(binary)}):
        advice = "Use a newer system compiler, or build against dependencies made for this system."
        sys.exit("\n".join(["The installed tree does not load here:", *complaints, advice]))


if __name__ == "__main__":
    main()
