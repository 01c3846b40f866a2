"""The command that the build gives each source, also where it compiles several as one."""

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

UNITY_MEMBER = re.compile(r'^#include "(.+)"$', re.MULTILINE)


@dataclass(frozen=True)
class Command:
    folder: Path
    # Without the compiler, the source and the output.
    flags: tuple[str, ...]
    # Sources that the build may combine share it: their target's name. Any other has its own path here.
    group: str


def read_commands(build_dir: Path) -> dict[Path, Command]:
    commands = {}
    for entry in json.loads((build_dir / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        _compiler, *words = shlex.split(entry["command"])
        flags = tuple(words[: words.index("-o")])
        folder = Path(entry["directory"])
        if file.parent.name == "Unity":
            for member in UNITY_MEMBER.findall(file.read_text()):
                commands[(file.parent / member).resolve()] = Command(folder, flags, file.parents[1].name)
        else:
            commands[file.resolve()] = Command(folder, flags, str(file))
    return commands
