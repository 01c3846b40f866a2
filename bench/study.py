"""Selects passes for the study's models, and races the best composite sets against the other engines."""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

import contestants
import selections
from catalog import BIN_DIR, EXPORTERS, MODELS, ROOT
from effort import Effort
from quantized import QUANTIZED
from race import run_race
from results import Race
from selections import FLOAT_MODELS, STUDY_MODELS, Experiment, Ranking
from tables import markdown_table
from workloads import ALL_THREADS, Raced, workload_of

_RACED: dict[str, Raced] = {**MODELS, **QUANTIZED}
_PRESETS = ("quick", "minimal")
_RIVALS = ("onnxruntime", "openvino")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=_RACED, default=STUDY_MODELS)
    add("--exporter", choices=EXPORTERS, default="torchscript", help="default: %(default)s")
    add("--runs", type=int, default=2, help="selections for inference time (default: %(default)s)")
    add("--out", type=Path, default=ROOT / "build" / "study", help="selections that are there are kept")
    add("--no-race", action="store_true", help="make the selections alone")
    add("--bin-dir", type=Path, default=BIN_DIR)
    return parser.parse_args()


def select(experiment: Experiment, arguments: argparse.Namespace) -> Ranking:
    folder = arguments.out / experiment.name
    if not (folder / "ranking.json").exists() or (folder / "journal").exists():
        path = workload_of(_RACED[experiment.model], arguments.exporter, batch=1).path
        command = [arguments.bin_dir / "graphopt", *experiment.arguments(path, arguments.out)]
        subprocess.run(command, stdout=sys.stderr, check=True)
    return experiment.ranking(arguments.out)


def race(model: str, arguments: argparse.Namespace) -> Race:
    default = replace(contestants.graphopt(arguments.bin_dir, []), name="default")
    options = arguments.out / Experiment(model, "composite").name / "options.toml"
    field = [
        replace(default, name="selected", options=("--options", str(options))),
        default,
        *(replace(default, name=preset, options=("--passes", preset)) for preset in _PRESETS),
        *map(contestants.peer, _RIVALS),
    ]
    return run_race(MODELS[model], arguments.exporter, field, ALL_THREADS, Effort(loads=9))


def score_table(races: list[Race]) -> str:
    rows = []
    for each in races:
        best_rival = min(one.load_ms * one.median_ms for one in each.results if one.name in _RIVALS)
        for result in each.results:
            times = (result.load_ms, result.load_and_first_run_ms, result.median_ms)
            score = best_rival / (result.load_ms * result.median_ms)
            rows.append([each.model, result.name, *(f"{ms:.1f}" for ms in times), f"{score:.2f}"])
    header = ["Model", "Contestant", "Compile, ms", "With the first run", "Inference, ms"]
    return markdown_table([*header, "Score over the better rival's"], rows)


def main() -> None:
    arguments = parse_arguments()
    raced = [name for name in arguments.models if name in FLOAT_MODELS]
    experiments = [
        *(Experiment(name, "composite") for name in raced),
        *(
            Experiment(name, "inference", run + 1)
            for run in range(arguments.runs)
            for name in arguments.models
        ),
    ]
    print(selections.as_markdown([select(experiment, arguments) for experiment in experiments]))
    if raced and not arguments.no_race:
        print("\n" + score_table([race(name, arguments) for name in raced]))


if __name__ == "__main__":
    main()
