"""Measures all contestants on one model, in turns, so that a drifting machine slows them alike."""

import math
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from catalog import Export
from contestants import Contestant
from images import seeded_images
from oracle import Expectation, ask_oracle
from results import Race, Result
from worker_process import ContestantError, WorkerProcess, start_worker

_TURN_MILLISECONDS = 100
_FEWEST_RUNS = 3
_PROFILE_RUNS = 10


class _Entrant:
    """A contestant that has loaded the model and given the right answer."""

    def __init__(self, worker: WorkerProcess, expectation: Expectation) -> None:
        self.worker = worker
        self.load_ms, self.threads = worker.load()
        (self.first_run_ms,) = worker.time(1)
        self.round_ms: list[float] = []
        self.check(expectation)

    def check(self, expectation: Expectation) -> None:
        if mismatches := expectation.mismatches(self.worker.outputs()):
            raise ContestantError(f"{self.worker.name} is wrong: {'; '.join(mismatches)}")

    def take_turn(self) -> None:
        """The first run wakes the threads and wins the caches back, and does not count."""
        expected_ms = self.round_ms[-1] if self.round_ms else self.first_run_ms
        runs = max(_FEWEST_RUNS, math.ceil(_TURN_MILLISECONDS / expected_ms))
        self.round_ms.append(median(self.worker.time(1 + runs)[1:]))


@dataclass(frozen=True)
class _Course:
    model: Path
    images: Path
    expectation: Expectation

    def enter(self, contestants: list[Contestant], threads: int, workers: ExitStack) -> list[_Entrant]:
        entrants = []
        for contestant in contestants:
            command = contestant.command(self.model, self.images, threads)
            worker = workers.enter_context(start_worker(contestant.name, command))
            entrants.append(_Entrant(worker, self.expectation))
            threads = entrants[0].threads  # graphopt goes first, and says how many "all" are.
        return entrants


def run_race(export: Export, contestants: list[Contestant], threads: int, rounds: int, loads: int) -> Race:
    """The first contestant is graphopt. With `threads` 0, all get as many as it takes by default."""
    images = seeded_images(export.model.input_shape(), seed=1)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as workers:
        course = _Course(export.path, Path(folder) / "images.npy", ask_oracle(export, images))
        np.save(course.images, images)

        # Only a new process loads as a user's does. The last ones stay for the rounds.
        starts = []
        for _ in range(loads):
            workers.close()
            starts.append(course.enter(contestants, threads, workers))
        entrants = starts[-1]

        for round_number in range(rounds):
            first = round_number % len(entrants)
            for entrant in entrants[first:] + entrants[:first]:
                entrant.take_turn()

        ours, *peers = map(_result_of, zip(*starts, strict=True))
        for entrant in entrants:
            entrant.check(course.expectation)
        reference_share = entrants[0].worker.reference_share(_PROFILE_RUNS)
    return Race(export.model.name, entrants[0].threads, ours, peers, reference_share)


def _result_of(starts: tuple[_Entrant, ...]) -> Result:
    timed = starts[-1]
    return Result(
        name=timed.worker.name,
        version=timed.worker.version,
        round_ms=timed.round_ms,
        load_ms=median(start.load_ms for start in starts),
        load_and_first_run_ms=median(start.load_ms + start.first_run_ms for start in starts),
        added_peak_bytes=timed.worker.added_peak_bytes(),
    )
