"""Drives an engine, which lives in one process for the whole census unless it crashes or hangs."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from worker_process import ContestantError

_PATIENCE_SECONDS = 30


class Runner:
    def __init__(self, name: str, bin_dir: Path) -> None:
        self.name = name
        self._environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        # graphopt's package then binds to this build's library, and not to its own copy.
        libraries = (str(bin_dir.absolute().parent / "lib"), os.environ.get("LD_LIBRARY_PATH"))
        self._environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
        self._start()

    def ask(self, request: str, *arguments: Any) -> Any:
        """The process is suspended between requests, since its threads would spin in the next one's turn."""
        try:
            self._process.send_signal(signal.SIGCONT)
            self._connection.send((request, arguments))
            if not self._connection.poll(_PATIENCE_SECONDS):
                raise TimeoutError
            error, result = self._connection.recv()
        except (EOFError, OSError) as failure:
            self.close()
            self._start()
            raise ContestantError("it hangs" if isinstance(failure, TimeoutError) else "it crashes") from None
        self._process.send_signal(signal.SIGSTOP)
        if error:
            raise ContestantError(error)
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def _start(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            command = [sys.executable, "-m", "census.engines", self.name, str(theirs.fileno())]
            self._process = subprocess.Popen(
                command, env=self._environment, pass_fds=[theirs.fileno()], stdout=sys.stderr
            )
