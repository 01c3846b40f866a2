"""Runs the formatters, linters and type checker on the files given, or on all that git does not ignore."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from clang_tidy import ClangTidy

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(sys.executable).parent
OPTIONAL_BACKENDS = ["cuda", "opencl"]


def project_files(paths: Sequence[Path]) -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *map(str, paths)]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted({Path(name) for name in names if (ROOT / name).is_file()})


def run(tool: str, options: Sequence[str], files: Sequence[Path]) -> bool:
    return (
        not files or subprocess.run([TOOLS / tool, *options, *files], cwd=ROOT, check=False).returncode == 0
    )


def with_suffix(files: Sequence[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix in suffixes]


def without_absent_backends(units: Sequence[Path], clang_tidy: ClangTidy) -> list[Path]:
    """The sources and tests of a backend that is not configured lack their vendor's headers."""
    absent = tuple(
        name for name in OPTIONAL_BACKENDS if not clang_tidy.knows(ROOT / "backends" / "gpu" / name)
    )
    kept = [unit for unit in units if not any(part.startswith(absent) for part in unit.parts)]
    if len(kept) < len(units):
        print(f"clang-tidy: {len(units) - len(kept)} skipped, as the build lacks {' and '.join(absent)}")
    return kept


def reformat(files: Sequence[Path]) -> dict[str, bool]:
    python = with_suffix(files, ".py")
    return {
        "clang-format": run("clang-format", ["-i"], with_suffix(files, ".cpp", ".h")),
        "ruff check": run("ruff", ["check", "--quiet", "--select=I", "--fix"], python),
        "ruff format": run("ruff", ["format", "--quiet"], python),
    }


def check(files: Sequence[Path], named: Sequence[Path], clang_tidy: ClangTidy, jobs: int) -> dict[str, bool]:
    python = with_suffix(files, ".py")
    # A header is checked as part of the sources that include it, and alone only when it was asked for.
    units = without_absent_backends(with_suffix(files, ".cpp") + with_suffix(named, ".h"), clang_tidy)
    return {
        "clang-format": run("clang-format", ["--dry-run", "--Werror"], with_suffix(files, ".cpp", ".h")),
        "ruff check": run("ruff", ["check", "--quiet"], python),
        "ruff format": run("ruff", ["format", "--quiet", "--diff"], python),
        "mypy": run("mypy", ["--no-error-summary"], [file for file in python if file.parts[0] != "tests"]),
        "clang-tidy": clang_tidy.check([ROOT / unit for unit in units], jobs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="*", help="files or folders")
    parser.add_argument("--format", action="store_true", help="reformat the files instead of checking them")
    parser.add_argument("--build-dir", type=Path, default=ROOT / "build" / "release")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    paths = [path.resolve() for path in arguments.paths]
    for path in paths:
        if not path.exists() or not path.is_relative_to(ROOT):
            parser.error(f"{path} is not part of the project")
    files = project_files(paths)

    if arguments.format:
        results = reformat(files)
    else:
        clang_tidy = ClangTidy(TOOLS / "clang-tidy", arguments.build_dir, ROOT / ".cache" / "clang-tidy")
        results = check(files, paths, clang_tidy, arguments.jobs)
    if failed := [name for name, passed in results.items() if not passed]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
