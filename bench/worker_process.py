"""Drives one contestant, which lives in a process of its own.

A worker reads its inputs, which are input_0.npy, ... in a folder. It prints its version as one line, and then
answers each line with a line:

    load        the milliseconds that loading the model took, and the number of threads
    time N      the milliseconds of each of N runs
    stream DIR  the milliseconds of one run on each folder of inputs in DIR, in the order of their names
    callers N   the runs per second of N threads at once; only callers_worker.py is asked
    save DIR    how many outputs of the last run it wrote to DIR, as output_0.npy, ...
    profile N   the fields of results.Profile, from N runs; only graphopt is asked
    device      in words, the GPU that it runs on; only graphopt is asked
"""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from images import Array
from results import Profile

_PAUSE_SECONDS = 0.02
_LONGEST_SPIN_SECONDS = 5


class ContestantError(Exception):
    """A contestant failed, so that there is nothing fair to report."""

    reason = "it fails to run"  # For the report, where a peer is left out.


class WrongOutputError(ContestantError):
    reason = "its output is outside the tolerance"


class ConversionError(ContestantError):
    reason = "its converter fails"


class WorkerProcess:
    def __init__(self, name: str, process: subprocess.Popen[bytes]) -> None:
        self.name = name
        self._process = process
        self._proc = Path("/proc") / str(process.pid)
        self.version = self._read_line()
        self._bytes_at_start = self._status_bytes("VmRSS")

    def load(self) -> tuple[float, int]:
        milliseconds, threads = self._ask("load")
        return milliseconds, int(threads)

    def time(self, runs: int) -> list[float]:
        return self._ask(f"time {runs}")

    def stream(self, folder: Path) -> list[float]:
        return self._ask(f"stream {folder}")

    def rate_of(self, callers: int) -> float:
        return self._ask(f"callers {callers}")[0]

    def outputs(self) -> list[Array]:
        with tempfile.TemporaryDirectory() as folder:
            (count,) = self._ask(f"save {folder}")
            return [np.load(Path(folder) / f"output_{index}.npy") for index in range(int(count))]

    def profile(self, runs: int) -> Profile:
        reference_share, bound_ms, arena_bytes, live_bytes = self._ask(f"profile {runs}")
        return Profile(reference_share, bound_ms, int(arena_bytes), int(live_bytes))

    def device(self) -> str:
        return self._ask_in_words("device")

    def added_peak_bytes(self) -> int:
        """How far the resident size has ever been above what it was before the model was loaded."""
        return self._status_bytes("VmHWM") - self._bytes_at_start

    def added_bytes(self) -> int:
        """How far it is above that now."""
        return self._status_bytes("VmRSS") - self._bytes_at_start

    def reserved_bytes(self) -> int:
        return self._status_bytes("VmSize")

    def _ask(self, request: str) -> list[float]:
        return [float(word) for word in self._ask_in_words(request).split()]

    def _ask_in_words(self, request: str) -> str:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # The missing reply reports it.
            self._process.stdin.write(f"{request}\n".encode())
        reply = self._read_line()
        self._wait_until_idle()
        return reply

    def _read_line(self) -> str:
        assert self._process.stdout
        line: bytes = self._process.stdout.readline()
        if not line.endswith(b"\n"):
            raise ContestantError(f"{self.name} ended with status {self._process.wait()}")
        return line.decode().strip()

    def _wait_until_idle(self) -> None:
        """Thread pools spin for a while after their work, on cores that the next contestant needs."""
        deadline = time.monotonic() + _LONGEST_SPIN_SECONDS
        while time.monotonic() < deadline:
            time.sleep(_PAUSE_SECONDS)
            if not any(_is_running(thread) for thread in (self._proc / "task").iterdir()):
                return
        raise ContestantError(f"{self.name} keeps a core busy between runs")

    def _status_bytes(self, field: str) -> int:
        status = dict(line.split(":", 1) for line in (self._proc / "status").read_text().splitlines())
        return int(status[field].removesuffix("kB")) * 1024


def _is_running(thread: Path) -> bool:
    try:
        return "State:\tR" in (thread / "status").read_text()
    except OSError:  # It has just ended.
        return False


@contextlib.contextmanager
def start_worker(name: str, command: list[str]) -> Iterator[WorkerProcess]:
    """The worker ends when its input is closed, on leaving the context."""
    with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield WorkerProcess(name, process)
