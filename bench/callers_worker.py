"""A contestant of callers.py: one session, and Python threads that call it as fast as they can."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

from images import Array
from peer_worker import Worker, main
from peers import OnnxRuntime, OpenVino, Peer, Run

_SECONDS = 1.5


class Graphopt:
    def __init__(self) -> None:
        import graphopt

        self.session_type = graphopt.Session
        self.version = graphopt.__version__

    def load(self, model: Path, threads: int) -> Run:
        session = self.session_type(model, threads=threads)
        return lambda feed: session.run({info.name: x for info, x in zip(session.inputs, feed, strict=True)})


class OpenVinoStreams(OpenVino):
    """`threads` is for one run, and there are as many streams as that leaves room for."""

    def load(self, model: Path, threads: int) -> Run:
        cores = self.core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
        compiled = self.compile(model, cores, streams=cores // threads)
        own = threading.local()

        def run(feed: list[Array]) -> list[Array]:
            if not hasattr(own, "request"):
                own.request = compiled.create_infer_request()
            return list(own.request.infer(feed, share_inputs=True, share_outputs=True).to_tuple())

        return run


ENGINES: dict[str, type[Peer]] = {
    "graphopt": Graphopt,
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVinoStreams,
}


class Callers(Worker):
    def answer(self, request: str, argument: str) -> list[float]:
        return [self.rate_of(int(argument))] if request == "callers" else super().answer(request, argument)

    def rate_of(self, callers: int) -> float:
        """The clock runs from when all are warm until the last has ended."""
        # OpenVINO's binding can deadlock with the GIL if its first calls come from several threads at once.
        self.run(self.feed)
        starts: list[float] = []
        warm = threading.Barrier(callers, lambda: starts.append(time.perf_counter()))

        def call(_: int) -> int:
            self.run(self.feed)
            warm.wait()
            runs = 0
            while time.perf_counter() < starts[0] + _SECONDS:
                self.outputs = self.run(self.feed)
                runs += 1
            return runs

        with ThreadPoolExecutor(callers) as pool:
            return sum(pool.map(call, range(callers))) / (time.perf_counter() - starts[0])


if __name__ == "__main__":
    main(ENGINES, Callers)
