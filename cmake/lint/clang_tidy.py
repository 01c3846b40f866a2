"""Runs clang-tidy on batches of sources, and skips each that passed before with the same inputs.

A batch is all that the build may compile as one. So its headers are parsed once, and two file-local names
that would clash in some later unity build are found now.
"""

import bisect
import hashlib
import itertools
import json
import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from compile_commands import Command, read_commands

EXTRA_FLAGS = [
    # The commands are GCC's, and warnings are the build's job.
    "-w",
    "-ferror-limit=0",
    # Highway would have a file parsed once more for each instruction set.
    "-DHWY_COMPILE_ONLY_STATIC",
    # Lists the headers read, which are the inputs to remember.
    "-H",
]
# A macro makes readability-duplicate-include forget the includes before it.
SEPARATOR = "\n#define NEXT_SOURCE\n#undef NEXT_SOURCE\n"
QUOTED_INCLUDE = re.compile(r'(?<=^#include ")[^"]+', re.MULTILINE)
HEADER_LINE = re.compile(r"^\.+ (.+)\n", re.MULTILINE)
FINDING_START = re.compile(r"^(?=.+:\d+:\d+: (?:error|warning): )", re.MULTILINE)
LOCATION = re.compile(r"^(/[^:\n]+):(\d+)(?=:\d+: )", re.MULTILINE)


@dataclass(frozen=True)
class Batch:
    command: Command
    configurations: tuple[str, ...]
    sources: tuple[Path, ...]

    @property
    def path(self) -> Path:
        """Where the joined sources appear: under their configuration, and beside no header."""
        return self.sources[0].parent / "batch" / "joined.cpp"


def movable_text(source: Path) -> str:
    """With absolute paths to the headers that it includes from its own folder."""

    def resolved(include: re.Match[str]) -> str:
        neighbour = source.parent / include[0]
        return str(neighbour) if neighbour.exists() else include[0]

    return QUOTED_INCLUDE.sub(resolved, source.read_text())


class ClangTidy:
    def __init__(self, program: Path, build_dir: Path, cache: Path) -> None:
        self._program = program
        self._cache = cache
        self._version = subprocess.check_output([program, "--version"], text=True)
        self._commands = read_commands(build_dir)
        self._digests: dict[tuple[str, int], str] = {}

    def knows(self, folder: Path) -> bool:
        """Whether the build compiles anything in it."""
        return any(file.is_relative_to(folder) for file in self._commands)

    def check(self, files: Sequence[Path], jobs: int) -> bool:
        """Prints each finding once, however many files include the header that it is in."""
        pending = [batch for batch in self._batches(files) if not self._passed_before(batch)]
        pending.sort(key=lambda batch: -len(batch.sources))
        count = sum(len(batch.sources) for batch in pending)
        print(f"clang-tidy: {count} to check, {len(files) - count} unchanged", flush=True)
        seen: set[str] = set()
        with ThreadPoolExecutor(jobs) as pool:
            for finding in itertools.chain.from_iterable(pool.map(self._run, pending)):
                if (headline := finding.partition("\n")[0]) not in seen:
                    seen.add(headline)
                    print(finding, end="", flush=True)
        return not seen

    def _batches(self, files: Sequence[Path]) -> list[Batch]:
        groups = defaultdict(list)
        for file in files:
            configurations = tuple(
                path.read_text() for folder in file.parents for path in folder.glob(".clang-tidy")
            )
            groups[self._command_for(file), configurations].append(file)
        return [Batch(*key, tuple(sources)) for key, sources in groups.items()]

    def _command_for(self, file: Path) -> Command:
        """A file that the build does not compile borrows the flags of the nearest that it does."""
        if file in self._commands:
            return self._commands[file]
        nearest = max(self._commands, key=lambda other: len(os.path.commonpath([file, other])))
        return Command(self._commands[nearest].folder, self._commands[nearest].flags, str(file))

    def _run(self, batch: Batch) -> list[str]:
        start = time.time_ns()
        texts = [movable_text(source) + SEPARATOR for source in batch.sources]
        result = self._run_joined(batch, "".join(texts))
        if result.returncode != 0:
            starts = [0, *itertools.accumulate(text.count("\n") for text in texts)]

            def real_location(match: re.Match[str]) -> str:
                # Layers are included through links in the build folder.
                file, line = Path(match[1]).resolve(), int(match[2])
                if file != batch.path:
                    return f"{file}:{line}"
                index = bisect.bisect_left(starts, line) - 1
                return f"{batch.sources[index]}:{line - starts[index]}"

            findings = [
                text for text in FINDING_START.split(LOCATION.sub(real_location, result.stdout)) if text
            ]
            return findings or [
                f"{batch.sources[0]}: clang-tidy failed\n{HEADER_LINE.sub('', result.stderr)}"
            ]

        inputs = {*map(str, batch.sources), *HEADER_LINE.findall(result.stderr)}
        # What was edited meanwhile is not what passed.
        if all(Path(name).stat().st_mtime_ns < start for name in inputs):
            self._cache.mkdir(parents=True, exist_ok=True)
            self._record_of(batch).write_text(json.dumps({name: self._digest(name) for name in inputs}))
        return []

    def _run_joined(self, batch: Batch, text: str) -> subprocess.CompletedProcess[str]:
        """Some checks skip included files, so the sources are joined into one."""
        with tempfile.TemporaryDirectory() as folder:
            joined, overlay = Path(folder, "joined"), Path(folder, "overlay.json")
            joined.write_text(text)
            entry = {"type": "file", "name": str(batch.path), "external-contents": str(joined)}
            overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": [entry]}))
            flags = ["-xc++", *batch.command.flags, *EXTRA_FLAGS]
            command = [
                str(self._program),
                "--quiet",
                f"--vfsoverlay={overlay}",
                str(batch.path),
                "--",
                *flags,
            ]
            return subprocess.run(
                command, cwd=batch.command.folder, capture_output=True, text=True, check=False
            )

    def _passed_before(self, batch: Batch) -> bool:
        try:
            record = json.loads(self._record_of(batch).read_text())
            return all(self._digest(name) == digest for name, digest in record.items())
        except (FileNotFoundError, json.JSONDecodeError):
            return False

    def _record_of(self, batch: Batch) -> Path:
        """Named after all that decides the result, but for the contents of the sources and headers."""
        return self._cache / hashlib.sha256(repr([batch, self._version, EXTRA_FLAGS]).encode()).hexdigest()

    def _digest(self, name: str) -> str:
        key = (name, Path(name).stat().st_mtime_ns)
        if key not in self._digests:
            self._digests[key] = hashlib.sha256(Path(name).read_bytes()).hexdigest()
        return self._digests[key]
