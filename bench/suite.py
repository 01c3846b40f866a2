"""Runs the whole benchmark, and writes its figures into docs/performance.md and README.md."""

import argparse
import shelve
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

import callers
import cameras
import contestants
import decoding
import drop_in
import growth
import report
import scaling
import streams
from catalog import BIN_DIR, MODELS, ROOT
from census import scenario as census
from contestants import Contestant
from effort import FULL, QUICK, Effort
from pages import with_sections
from peers import PEERS
from published import UnavailableError
from race import prepare, run_race
from results import Race
from worker_process import ContestantError
from workloads import ALL_THREADS, BENCHMARKED

_CHECKPOINT = ROOT / "build" / "bench" / "checkpoint"
# What is measured besides the races, by the names of the page's markers.
SCENARIOS: dict[str, Callable[[Path, Effort], str]] = {
    "streams": streams.measure,
    "decoding": decoding.measure,
    "programs": drop_in.measure_programs,
    "provider": drop_in.measure_provider,
    "pipelines": drop_in.measure_pipelines,
    "growth": growth.measure,
    "scaling": scaling.measure,
    "cameras": cameras.measure,
    "callers": callers.measure,
    "census": census.measure,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="every table, from fewer repetitions")
    add("--resume", action="store_true", help="keep what the last run has measured")
    add("--prepare", action="store_true", help="only export and convert the models")
    add("--only", choices=SCENARIOS, help="print one scenario, and write no page")
    add("--bin-dir", type=Path, default=BIN_DIR, help="default: $GRAPHOPT_BIN_DIR, or else build/release/bin")
    return parser.parse_args()


def field_for(model: str, threads: int, bin_dir: Path) -> list[Contestant]:
    """The variants' tables have one row for each model. Tuning and batches are for the six main ones."""
    ours = contestants.graphopt(bin_dir, [])
    variants = ["float32"]
    if threads == ALL_THREADS:
        variants += ["cached", "tuned", "batch-8"] if model in MODELS else ["cached"]
    return [ours, *(contestants.variant(name, ours) for name in variants), *map(contestants.peer, PEERS)]


def write_pages(
    root: Path, races: list[Race], scenarios: dict[str, str], conditions: report.Conditions
) -> None:
    pages = {
        root / "docs" / "performance.md": report.sections(races, conditions) | scenarios,
        root / "README.md": {"headline": report.headline(races, conditions)},
    }
    texts = {path: with_sections(path.read_text(), sections) for path, sections in pages.items()}
    for path, text in texts.items():
        path.write_text(text)


def run(bin_dir: Path, effort: Effort, checkpoint: shelve.Shelf[Any]) -> None:
    now = report.Conditions(effort)
    conditions = checkpoint.setdefault("conditions", now)
    if (conditions.effort, conditions.processor) != (now.effort, now.processor):
        sys.exit("The last run had another machine or another --quick, so it cannot be resumed.")

    def once(key: str, measure: Callable[[], Any]) -> Any:
        if key not in checkpoint:
            start = time.monotonic()
            checkpoint[key] = measure()
            checkpoint.sync()
            print(f"{key}: measured in {time.monotonic() - start:.0f} s", file=sys.stderr)
        return checkpoint[key]

    races = [
        once(
            f"{name}, threads {threads or 'all'}",
            partial(run_race, model, conditions.exporter, field_for(name, threads, bin_dir), threads, effort),
        )
        for name, model in BENCHMARKED.items()
        for threads in (1, ALL_THREADS)
    ]
    scenarios = {name: once(name, partial(measure, bin_dir, effort)) for name, measure in SCENARIOS.items()}
    _CHECKPOINT.with_name("races.json").write_text(report.as_json(races, conditions))
    write_pages(ROOT, races, scenarios, conditions)
    print(report.headline(races, conditions))


def main() -> None:
    arguments = parse_arguments()
    effort = QUICK if arguments.quick else FULL
    if arguments.only:
        print(SCENARIOS[arguments.only](arguments.bin_dir, effort))
        return
    # First, so that a model that cannot be had ends the run before anything is timed.
    for name, model in BENCHMARKED.items():
        print(f"Preparing {name}", file=sys.stderr)
        prepare(model, "torchscript", field_for(name, ALL_THREADS, arguments.bin_dir))
    if not arguments.prepare:
        _CHECKPOINT.parent.mkdir(parents=True, exist_ok=True)
        with shelve.open(str(_CHECKPOINT), "c" if arguments.resume else "n") as checkpoint:
            run(arguments.bin_dir, effort, checkpoint)


if __name__ == "__main__":
    try:
        main()
    except UnavailableError as error:
        sys.exit(f"{error}. The pages need every model; bench/compare.py races those that are at hand.")
    except ContestantError as error:
        sys.exit(f"{error}. --resume continues from here.")
