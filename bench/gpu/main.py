"""Tests graphopt on this machine's GPU, and times it beside PyTorch, TensorRT and ONNX Runtime."""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

from arguments import at_least
from catalog import MODELS
from gpu import checks, contents, machine
from gpu.heats import CONTESTANTS, Entry, Heat, Schedule, run_heat
from gpu.outcomes import NotPassedError, Part, Status, attempt
from gpu.preparation import Preparation
from gpu.processes import Launcher
from gpu.report import TARGET_MS, Report, as_json, as_markdown
from gpu.setting import PRECISIONS, Setting
from gpu.study import Study, experiments_for
from gpu.suites import suites_for
from selections import STUDY_MODELS

_PARTS = ("outputs", "tests", "sanitizer", "benchmark")
_PREPARATION_SHARE = 0.4  # Of the time, where a benchmark follows.
_CLEAN_UP_SECONDS = 10
_LONGEST_LOG = 100_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--backend", choices=["cuda", "opencl"], default="cuda")
    add("--out", type=Path, default=Path("graphopt-gpu-report"), help="the report's folder")
    add("--seconds", type=at_least(2 * _CLEAN_UP_SECONDS), default=480, help="for the whole run")
    add("--models", nargs="+", choices=MODELS, default=list(MODELS))
    add("--precisions", nargs="+", choices=PRECISIONS, help="default: all that the backend has")
    add("--contestants", nargs="+", choices=CONTESTANTS, default=CONTESTANTS)
    add("--skip", nargs="+", choices=_PARTS, default=[])
    add("--study", nargs="*", choices=STUDY_MODELS, help="select passes instead; by default for all")
    add("--tests", metavar="PATTERN", help="the tests to run, as one GoogleTest pattern")
    add("--rounds", type=at_least(2), default=7)
    add("--jobs", type=at_least(1), default=len(os.sched_getaffinity(0)), help="programs at once")
    add("--library-path", nargs="+", type=Path, default=[], metavar="DIR", help="searched first by graphopt")
    arguments = parser.parse_args()
    usual = [name for name in PRECISIONS if name != "tf32" or arguments.backend == "cuda"]
    arguments.precisions = list(dict.fromkeys(arguments.precisions or usual))
    # Where time runs out, the models with targets have had theirs.
    names = sorted(dict.fromkeys(arguments.models), key=lambda name: name not in TARGET_MS)
    arguments.models = [MODELS[name] for name in names]
    return arguments


class Run:
    def __init__(self, arguments: argparse.Namespace, work_dir: Path, started: float) -> None:
        self.arguments = arguments
        self.started = started
        self.deadline = started + arguments.seconds - _CLEAN_UP_SECONDS
        library_path = machine.library_path([folder.absolute() for folder in arguments.library_path])
        self.setting = Setting(arguments.backend, library_path, work_dir, Launcher(work_dir))
        facts = {"Revision": contents.REVISION_FILE.read_text().strip(), "Backend": arguments.backend}
        if arguments.backend != "cuda":
            facts["PyTorch"] = "on the CPU, so its times are no yardstick"
        self.report = Report(facts | machine.describe())

    def prepare(self, pool: ThreadPoolExecutor) -> Preparation:
        arguments = self.arguments
        share = 1 if "benchmark" in arguments.skip else _PREPARATION_SHARE
        deadline = self.started + share * (self.deadline - self.started)
        preparation = Preparation(self.setting, pool, arguments.jobs, deadline)
        suites = suites_for(arguments.backend, arguments.tests)
        if not {"outputs", "benchmark"} <= set(arguments.skip):
            for model in arguments.models:
                preparation.add_model(model)
        # The tests use the time in which the models are made.
        for suite in suites:
            if not suite.sanitizer and "tests" not in arguments.skip:
                preparation.add_suite(suite)
        if "outputs" not in arguments.skip:
            for precision, model in product(arguments.precisions, arguments.models):
                preparation.add_check(model, precision)
        for suite in suites:
            if suite.sanitizer and "sanitizer" not in arguments.skip:
                preparation.add_suite(suite)

        self.report.parts += [Part(name, Status.SKIPPED, "by --skip") for name in arguments.skip]
        for part in preparation.parts():
            self.report.parts.append(part)
            self.note(f"{part.name}: {part.status.value}")
        return preparation

    def benchmark(self, preparation: Preparation) -> None:
        arguments = self.arguments
        cases = list(product(arguments.precisions, arguments.models))
        contestants = [name for name in CONTESTANTS if name in arguments.contestants]
        schedule = Schedule(len(cases), self.deadline)
        for precision, model in cases:
            try:
                expectation = preparation.expectation(model)
                heat = run_heat(expectation, precision, contestants, arguments.rounds, self.setting, schedule)
            except NotPassedError as error:
                heat = Heat(
                    model.name, precision, {name: Entry(error.status, str(error)) for name in contestants}
                )
            self.report.heats.append(heat)
            for entry in heat.entries.values():
                if entry.status == Status.PASSED and entry.detail:
                    self.report.facts["Device"] = entry.detail
            self.note(f"{model.name}: the {precision} benchmark has ended")

    def study(self, pool: ThreadPoolExecutor) -> None:
        arguments = self.arguments
        models = list(dict.fromkeys(arguments.study or STUDY_MODELS))
        study = Study(
            self.setting, arguments.precisions[0], arguments.out.absolute() / "study", self.deadline
        )
        self.report.study = study.rankings

        def make(name: str) -> Part:
            return attempt(f"{name}: the files", partial(checks.make, name, self.setting, 1, self.deadline))

        self.report.parts += pool.map(make, models)
        experiments = experiments_for(models)
        for done, experiment in enumerate(experiments):
            part = attempt(experiment.name, partial(study.select, experiment, len(experiments) - done))
            self.report.parts.append(part)
            self.note(f"{part.name}: {part.status.value}")

    def note(self, progress: str) -> None:
        """Writes the report anew, so that a run that is killed leaves one."""
        self.report.seconds = time.monotonic() - self.started
        print(f"[{self.report.seconds:3.0f} s] {progress}", file=sys.stderr, flush=True)
        (self.arguments.out / "report.md").write_text(as_markdown(self.report))
        (self.arguments.out / "report.json").write_text(as_json(self.report))
        with (self.arguments.out / "logs.txt").open("w") as logs:
            for process in self.setting.launcher.processes:
                if output := process.output():
                    logs.write(f"==> {process.log.stem} <==\n{output[-_LONGEST_LOG:]}\n")


def main(started: float) -> int:
    """`started` is time.monotonic() from before the bundle was unpacked."""
    arguments = parse_arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work_dir, ThreadPoolExecutor(arguments.jobs) as pool:
        run = Run(arguments, Path(work_dir), started)
        try:
            run.note("unpacked")
            if arguments.study is not None:
                run.study(pool)
            elif "benchmark" in arguments.skip:
                run.prepare(pool)
            else:
                run.benchmark(run.prepare(pool))
            run.report.is_finished = True
        except KeyboardInterrupt:
            pass
        finally:
            run.setting.launcher.close()
            run.note(f"the report is in {arguments.out}")
    print(as_markdown(run.report))
    return run.report.exit_status
