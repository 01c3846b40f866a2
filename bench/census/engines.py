"""The contestants, as they live in their processes.

All are called from Python. Each reads the caller's arrays in place, returns its outputs without a copy, and
has them back before its next run.
"""

import importlib
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from census.operands import Tensor
from peers import OnnxRuntime, OpenVino, Peer, Run

OURS = "graphopt"
PEERS: dict[str, Callable[[], Peer]] = {
    "onnxruntime": lambda: OnnxRuntime(is_exact=True),
    "openvino": OpenVino,
}


class Graphopt:
    session: Any

    def __init__(self) -> None:
        self.graphopt = importlib.import_module("graphopt")
        self.version: str = self.graphopt.__version__

    def load(self, model: Path, threads: int) -> Run:
        self.session = session = self.graphopt.Session(model, threads=threads)
        names = [info.name for info in session.inputs]
        return lambda feed: session.run(dict(zip(names, feed, strict=True)))

    def reference_share(self, feed: list[Tensor]) -> float:
        named = {info.name: tensor for info, tensor in zip(self.session.inputs, feed, strict=True)}
        steps = self.session.profile(named, runs=1)
        slow = sum(step.milliseconds for step in steps if step.kernel.startswith("reference"))
        return slow and slow / sum(step.milliseconds for step in steps)


class Engine:
    """Each method answers the request of its name."""

    run: Run
    feed: list[Tensor]

    def __init__(self, name: str) -> None:
        self.peer = Graphopt() if name == OURS else PEERS[name]()

    def take(self, feed: list[Tensor]) -> None:
        self.feed = feed

    def load(self, model: Path, threads: int) -> list[Tensor]:
        self.run = self.peer.load(model, threads)
        return list(map(np.asarray, self.run(self.feed)))

    def time(self, seconds: float) -> float:
        """The median run, in microseconds. The first wakes the threads and fills the caches, and counts
        only if it is so long that this does not matter."""
        first = self._time_run()
        times = [first] if first > 4 * seconds else []
        end = time.perf_counter() + seconds
        while not times or (first <= 4 * seconds and time.perf_counter() < end):
            times.append(self._time_run())
        return median(times) * 1e6

    def reference_share(self) -> float:
        assert isinstance(self.peer, Graphopt)
        return self.peer.reference_share(self.feed)

    def _time_run(self) -> float:
        start = time.perf_counter()
        self.run(self.feed)
        return time.perf_counter() - start


def serve(name: str, connection: Connection) -> None:
    """A request is a method's name and its arguments. The reply is an error's text or None, and a result."""
    engine = Engine(name)
    while True:
        request, arguments = connection.recv()
        try:
            connection.send((None, getattr(engine, request)(*arguments)))
        except Exception as error:  # The engines' errors share no base.
            connection.send((" ".join(str(error).split()) or repr(error), None))


if __name__ == "__main__":
    serve(sys.argv[1], Connection(int(sys.argv[2])))
