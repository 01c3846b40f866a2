"""Checks each contestant's outputs on a case, and then times those that are right, in turns."""

import contextlib
import random
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import onnx

from census.case import Case
from census.checks import expected_outputs, mismatch
from census.engines import OURS, PEERS
from census.operands import Tensor
from census.rows import Row
from census.runner import Runner
from worker_process import ContestantError

_TURN_SECONDS = 0.003


def openvino_narrows(feed: list[Tensor], outputs: list[Tensor]) -> bool:
    """It computes float64 and 64-bit integers in 32 bits. That does no harm to indices into floats."""
    types = {tensor.dtype.name for tensor in (*feed, *outputs)}
    has_floats = any(name.startswith("float") for name in types)
    return "float64" in types or (not has_floats and any(x.dtype.name.endswith("int64") for x in feed))


class _Heat:
    def __init__(self, case: Case, path: Path) -> None:
        self.case, self.path = case, path
        model, self.feed = case.build()
        onnx.save(model, path)
        self.expected = expected_outputs(path, model, self.feed, case.check)
        self.has_strings = any(tensor.dtype.kind in "OU" for tensor in (*self.feed, *self.expected))
        self.left_out = {}
        if openvino_narrows(self.feed, self.expected):
            self.left_out["openvino"] = "it narrows the element type"
        self.fed: set[str] = set()

    def race(self, runners: list[Runner], threads: int, rounds: int, order: random.Random) -> Row:
        row = Row(self.case.op, self.case.name, threads, self.has_strings)
        for runner in self._remaining(runners):
            with self._leaving_out_on_failure(runner):
                self._enter(runner, threads)
                if runner.name == OURS:
                    row.reference_share = runner.ask("reference_share")
        times: dict[str, list[float]] = {runner.name: [] for runner in runners}
        for _ in range(rounds):
            for runner in self._remaining(order.sample(runners, len(runners))):
                with self._leaving_out_on_failure(runner):
                    times[runner.name].append(runner.ask("time", _TURN_SECONDS))
        row.round_us = {runner.name: times[runner.name] for runner in self._remaining(runners)}
        row.left_out = dict(self.left_out)
        return row

    def _enter(self, runner: Runner, threads: int) -> None:
        if runner.name not in self.fed:
            runner.ask("take", self.feed)
            self.fed.add(runner.name)
        outputs = runner.ask("load", self.path, threads)
        if fault := mismatch(outputs, self.expected, self.case.check, is_peer=runner.name != OURS):
            raise ContestantError(fault)

    def _remaining(self, runners: list[Runner]) -> list[Runner]:
        return [runner for runner in runners if runner.name not in self.left_out]

    @contextlib.contextmanager
    def _leaving_out_on_failure(self, runner: Runner) -> Iterator[None]:
        try:
            yield
        except ContestantError as error:
            self.left_out[runner.name] = str(error)


def run_heats(cases: Iterable[Case], bin_dir: Path, threads: Sequence[int], rounds: int) -> Iterator[Row]:
    order = random.Random(1)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        runners = [stack.enter_context(contextlib.closing(Runner(name, bin_dir))) for name in (OURS, *PEERS)]
        for case in cases:
            path = Path(folder) / "case.onnx"
            heat = _Heat(case, path)
            for count in threads:
                yield heat.race(runners, count, rounds, order)
            path.unlink()  # An engine may still have it mapped.
