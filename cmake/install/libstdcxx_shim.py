"""Lets libraries that were built against a newer libstdc++ run on the system's.

Bundling the newer one does not work: a process holds one libstdc++, and a host may have loaded the system's
first. Such a library is made to depend on a shim instead. The shim declares every version name that the
library asks for, which satisfies the loader's check, and defines the few symbols that the system lacks. The
loader finds all others in the real libstdc++, on which the shim depends. That holds for a newer one as well.
"""

import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import elf

LIBSTDCXX = "libstdc++.so.6"
SOURCE = Path(__file__).with_suffix(".cpp")


@dataclass(frozen=True)
class Gap:
    """What some libraries need and the system's libstdc++ does not have."""

    libraries: set[Path]
    symbols: set[elf.Symbol]

    @property
    def private_versions(self) -> dict[str, str]:
        """New names for those of the symbols. auditwheel would take the old for needs of the system."""
        return {symbol.version: symbol.version.lower() for symbol in self.symbols}


def system_libstdcxx(compiler: Path) -> Path:
    return Path(subprocess.check_output([compiler, f"-print-file-name={LIBSTDCXX}"], text=True).strip())


def find_gap(libraries: Iterable[Path], libstdcxx: Path) -> Gap:
    available = elf.defined_symbols(libstdcxx)
    gap = Gap(libraries=set(), symbols=set())
    for library in libraries:
        versions = elf.needed_versions(library, LIBSTDCXX)
        wanted = {symbol for symbol in elf.undefined_symbols(library) if symbol.version in versions}
        if missing := wanted - available:
            gap.libraries.add(library)
            gap.symbols.update(missing)
    return gap


def build_shim(gap: Gap, compiler: Path, shim: Path) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".map") as script:
        script.write(_version_script(gap))
        script.flush()
        linking = f"-Wl,-soname,{shim.name},--version-script,{script.name},--no-as-needed"
        subprocess.run([compiler, "-O2", "-fPIC", "-shared", linking, SOURCE, "-o", shim], check=True)


def _version_script(gap: Gap) -> str:
    versions = {version for library in gap.libraries for version in elf.needed_versions(library, LIBSTDCXX)}
    nodes = ["GRAPHOPT_SHIM { local: *; };"]
    for version in sorted(versions):
        names = sorted(f"{symbol.name};" for symbol in gap.symbols if symbol.version == version)
        nodes.append(f"{gap.private_versions.get(version, version)} {{ {' '.join(names)} }};")
    return "\n".join(nodes)
