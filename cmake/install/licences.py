"""Collects the licences of what an installed tree holds of other projects."""

import json
import re
import shutil
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path


@cache
def _packages_by_file(environment: Path) -> dict[Path, Path]:
    records = (environment / "conda-meta").glob("*.json")
    return {
        environment / name: record for record in records for name in json.loads(record.read_text())["files"]
    }


def _licence_folder(file: Path) -> Path | None:
    """Where create-environment left the licence of the package that `file` belongs to."""
    file = file.resolve()
    environment = next((folder for folder in file.parents if (folder / "conda-meta").is_dir()), None)
    record = _packages_by_file(environment).get(file) if environment else None
    folder = environment / "licences" / record.stem if environment and record else None
    return folder if folder and folder.is_dir() else None


def copy_for(files: Iterable[Path], destination: Path) -> list[Path]:
    """Gives each package that one of `files` came from a folder. Returns the files of no known licence."""
    folders = {file: _licence_folder(file) for file in files}
    for folder in filter(None, set(folders.values())):
        name_and_version = folder.name.rpartition("-")[0]
        shutil.copytree(folder, destination / name_and_version, dirs_exist_ok=True)
    return [file for file, folder in folders.items() if folder is None]


def copy_notice(name: str, file: Path, destination: Path) -> None:
    """`file` is a licence, or a header that begins with one."""
    text = file.read_text()
    comment = re.match(r"\s*/\*+(.*?)\*/", text, re.DOTALL)
    (destination / name).mkdir(parents=True, exist_ok=True)
    (destination / name / "LICENSE").write_text(comment[1].lstrip("\n") if comment else text)


def collect(files: Iterable[Path], notices: Iterable[tuple[str, str]], destination: Path) -> None:
    shutil.rmtree(destination, ignore_errors=True)
    for name, file in notices:
        copy_notice(name, Path(file), destination)
    if unknown := copy_for(files, destination):
        names = ", ".join(file.name for file in unknown)
        print(f"Before you pass this tree on, add the licences of {names}.", file=sys.stderr)
