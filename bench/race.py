"""Measures all contestants on one model, in turns, so that a drifting machine slows them alike."""

import contextlib
import math
import random
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from contestants import Contestant
from effort import FULL, Effort
from oracle import Expectation, WholeExpectation
from published import Published
from quantized import Quantized
from results import Race, Result
from worker_process import ContestantError, WorkerProcess, WrongOutputError, start_worker
from workloads import ALL_THREADS, Raced, Workload, save_feed, workload_of

_TURN_MILLISECONDS = 100
_PROFILE_MILLISECONDS = 500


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
            raise WrongOutputError(f"{self.worker.name} is wrong: {'; '.join(mismatches)}")

    def take_turn(self, fewest_images: int = FULL.turn_runs) -> None:
        """The first run wakes the threads and refills the caches, and does not count."""
        batch = self.expectation.batch
        expected_ms = self.round_ms[-1] * batch if self.round_ms else self.first_run_ms
        runs = max(math.ceil(fewest_images / batch), math.ceil(_TURN_MILLISECONDS / expected_ms))
        self.round_ms.append(median(self.worker.time(1 + runs)[1:]) / batch)


def _workload_for(contestant: Contestant, model: Raced, exporter: str) -> Workload:
    if isinstance(model, Quantized) and contestant.name == "float32":
        model = model.source
    workload = workload_of(model, exporter, contestant.batch)
    if isinstance(model, Quantized) and contestant.is_peer:
        # A peer may saturate. The report shows its error.
        workload = replace(workload, expectation=replace(workload.expectation, tolerance=math.inf))
    if contestant.convert:
        workload = replace(workload, path=contestant.convert(workload.path, workload.feed))
    return workload


def prepare(model: Raced, exporter: str, contestants: list[Contestant]) -> None:
    """Makes the files that a race needs. The race reports a conversion that fails."""
    for contestant in contestants:
        if contestant.takes(model):
            with contextlib.suppress(ContestantError):
                _workload_for(contestant, model, exporter)


class _Entry:
    """A contestant's files, from which it can be started again and again, and its starts so far."""

    def __init__(self, contestant: Contestant, workload: Workload, threads: int, folder: Path) -> None:
        folder.mkdir()
        self.contestant = contestant
        self.expectation = workload.expectation
        self.starts: list[Entrant] = []
        cache = () if contestant.fills_cache is None else ("--cache-dir", str(folder))
        self.command = contestant.command(
            workload.path, save_feed(workload.feed, folder / "feed"), threads, *cache
        )
        # Loads are timed from the page cache. A converter writes the weights beside the graph.
        for file in workload.path.parent.iterdir() if contestant.convert else [workload.path]:
            file.read_bytes()
        if contestant.fills_cache is not None or threads == ALL_THREADS:
            with start_worker(contestant.name, [*self.command, *(contestant.fills_cache or ())]) as worker:
                threads = Entrant(worker, self.expectation).threads
        self.threads = threads

    def start(self, workers: ExitStack) -> None:
        worker = workers.enter_context(start_worker(self.contestant.name, self.command))
        self.starts.append(Entrant(worker, self.expectation))

    def result(self) -> Result:
        timed = self.starts[-1]
        timed.check()
        return Result(
            name=timed.worker.name,
            version=timed.worker.version,
            round_ms=timed.round_ms,
            load_ms=median(start.load_ms for start in self.starts),
            load_and_first_run_ms=median(start.load_ms + start.first_run_ms for start in self.starts),
            added_peak_bytes=timed.worker.added_peak_bytes(),
            error=timed.expectation.error_of(timed.worker.outputs()),
        )


def run_race(
    model: Raced, exporter: str, contestants: list[Contestant], threads: int, effort: Effort
) -> Race:
    """The first contestant is graphopt. With ALL_THREADS, each gets as many as it takes by default."""
    entries: dict[str, _Entry] = {}
    withdrawn = {}

    @contextlib.contextmanager
    def withdrawing_on_failure(contestant: Contestant) -> Iterator[None]:
        try:
            yield
        except ContestantError as error:
            if not contestant.is_peer:
                raise
            entries.pop(contestant.name, None)
            withdrawn[contestant.name] = error.reason

    with tempfile.TemporaryDirectory() as folder, ExitStack() as workers:
        for contestant in contestants:
            if contestant.takes(model):
                with withdrawing_on_failure(contestant):
                    workload = _workload_for(contestant, model, exporter)
                    entry = _Entry(contestant, workload, threads, Path(folder) / contestant.name)
                    entries[contestant.name], threads = entry, entry.threads

        order = random.Random(1)

        def shuffled() -> list[_Entry]:
            """So that nobody always follows the same one."""
            return order.sample(list(entries.values()), len(entries))

        # Only a new process loads as a user's does. The last ones stay for the rounds.
        for _ in range(effort.loads):
            workers.close()
            for entry in shuffled():
                with withdrawing_on_failure(entry.contestant):
                    entry.start(workers)

        for _ in range(effort.rounds):
            for entry in shuffled():
                if entry.contestant.takes_turns:
                    with withdrawing_on_failure(entry.contestant):
                        entry.starts[-1].take_turn(effort.turn_runs)

        results = []
        for entry in list(entries.values()):
            with withdrawing_on_failure(entry.contestant):
                results.append(entry.result())
        ours, *others = results
        profile = (
            entries[ours.name].starts[-1].worker.profile(math.ceil(_PROFILE_MILLISECONDS / ours.median_ms))
        )
    name = model.name + (model.suffix if isinstance(model, Published) else "")
    return Race(name, threads, ours, others, profile, withdrawn, isinstance(model, Quantized))
