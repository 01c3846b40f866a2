"""Measures all contestants on one model, in turns, so that a drifting machine slows them alike."""

import math
import random
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from contestants import VARIANTS, Contestant
from oracle import Expectation, WholeExpectation
from published import Published
from quantized import Quantized
from results import Race, Result
from worker_process import ContestantError, WorkerProcess, start_worker
from workloads import Raced, save_feed, workload_of

_TURN_MILLISECONDS = 100
_FEWEST_IMAGES = 3
_PROFILE_RUNS = 10


class Entrant:
    """A contestant that has loaded the model and given the right answer."""

    def __init__(self, worker: WorkerProcess, expectation: Expectation | WholeExpectation) -> None:
        self.worker = worker
        self.expectation = expectation
        self.load_ms, self.threads = worker.load()
        (self.first_run_ms,) = worker.time(1)
        self.round_ms: list[float] = []
        self.check()

    def check(self) -> None:
        if mismatches := self.expectation.mismatches(self.worker.outputs()):
            raise ContestantError(f"{self.worker.name} is wrong: {'; '.join(mismatches)}")

    def take_turn(self) -> None:
        """The first run wakes the threads and wins the caches back, and does not count."""
        batch = self.expectation.batch
        expected_ms = self.round_ms[-1] * batch if self.round_ms else self.first_run_ms
        runs = max(math.ceil(_FEWEST_IMAGES / batch), math.ceil(_TURN_MILLISECONDS / expected_ms))
        self.round_ms.append(median(self.worker.time(1 + runs)[1:]) / batch)


class _Lane:
    """A contestant's own files, from which it can be started again and again."""

    def __init__(
        self, contestant: Contestant, model: Raced, exporter: str, threads: int, folder: Path
    ) -> None:
        folder.mkdir()
        if isinstance(model, Quantized) and contestant.name == "float32":
            model = model.source
        workload = workload_of(model, exporter, contestant.batch)
        self.name = contestant.name
        self.expectation = workload.expectation
        if isinstance(model, Quantized) and self.name not in ("graphopt", *VARIANTS):
            # A peer may saturate. The report shows its error.
            self.expectation = replace(self.expectation, tolerance=math.inf)

        path = (
            contestant.convert(workload.path, workload.feed[0].shape, folder)
            if contestant.convert
            else workload.path
        )
        cache = () if contestant.rehearsal is None else ("--cache-dir", str(folder))
        self.command = contestant.command(path, save_feed(workload.feed, folder / "feed"), threads, *cache)
        with start_worker(self.name, [*self.command, *(contestant.rehearsal or ())]) as worker:
            self.threads = Entrant(worker, self.expectation).threads

    def enter(self, workers: ExitStack) -> Entrant:
        return Entrant(workers.enter_context(start_worker(self.name, self.command)), self.expectation)


def run_race(
    model: Raced,
    exporter: str,
    contestants: list[Contestant],
    threads: int,
    rounds: int,
    loads: int,
) -> Race:
    """The first contestant is graphopt. With `threads` 0, all get as many as it takes by default."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as workers:
        lanes = []
        withdrawn = {}
        for contestant in contestants:
            if not contestant.takes(model):
                continue
            try:
                lanes.append(_Lane(contestant, model, exporter, threads, Path(folder) / contestant.name))
                threads = lanes[0].threads
            except ContestantError as error:
                if not contestant.convert:
                    raise
                withdrawn[contestant.name] = str(error)

        # Shuffled, so that nobody always follows the same one.
        order = random.Random(1)

        # Only a new process loads as a user's does. The last ones stay for the rounds.
        starts = []
        for _ in range(loads):
            workers.close()
            entered = {lane.name: lane.enter(workers) for lane in order.sample(lanes, len(lanes))}
            starts.append([entered[lane.name] for lane in lanes])
        entrants = starts[-1]

        for _ in range(rounds):
            for entrant in order.sample(entrants, len(entrants)):
                entrant.take_turn()

        ours, *others = map(_result_of, zip(*starts, strict=True))
        for entrant in entrants:
            entrant.check()
        profile = entrants[0].worker.profile(_PROFILE_RUNS)
    return Race(
        model.name + (model.suffix if isinstance(model, Published) else ""),
        threads,
        ours,
        others,
        profile,
        withdrawn,
        isinstance(model, Quantized),
    )


def _result_of(starts: tuple[Entrant, ...]) -> Result:
    timed = starts[-1]
    return Result(
        name=timed.worker.name,
        version=timed.worker.version,
        round_ms=timed.round_ms,
        load_ms=median(start.load_ms for start in starts),
        load_and_first_run_ms=median(start.load_ms + start.first_run_ms for start in starts),
        added_peak_bytes=timed.worker.added_peak_bytes(),
        error=timed.expectation.error_of(timed.worker.outputs()),
    )
