"""The pass study: which selections it makes, and what their rankings say. It serves the CPU and the GPU."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from tables import markdown_table

FLOAT_MODELS = ("yolov8n", "googlenet", "resnet50")
STUDY_MODELS = (*FLOAT_MODELS, "yolov8n-int8")

# A level that saves this share matters, so every run must find it.
MATTERS = 0.05

# A published study of ONNX Runtime found these decisive.
_WATCHED = ("NhwcTransformer", "QuickGeluFusion", "ExpandElimination", "FuseReluClip")

Json = dict[str, Any]


@dataclass(frozen=True)
class Experiment:
    model: str
    objective: str
    run: int = 1

    @property
    def name(self) -> str:
        return f"{self.model}-{self.objective}-{self.run}"

    def arguments(self, path: Path, folder: Path) -> list[str | Path]:
        """For the graphopt command. The composite counts no tuning, which a first load cannot have."""
        tuning = [] if self.objective == "inference" else ["--no-tune"]
        return ["select-passes", path, "--objective", self.objective, *tuning, "-o", folder / self.name]

    def ranking(self, folder: Path) -> "Ranking":
        return Ranking(self, json.loads((folder / self.name / "ranking.json").read_text()))


@dataclass(frozen=True)
class Ranking:
    experiment: Experiment
    json: Json

    @property
    def selected(self) -> list[Json]:
        return [level for level in self.json["levels"][1:] if level["selected"]]

    def passes(self, least_gain: float = 0) -> set[str]:
        levels = (level for level in self.selected if level["effect"]["gain"]["value"] >= least_gain)
        return {name for level in levels for name in level["added"]}

    def entry(self, name: str) -> Json:
        return next(entry for entry in self.json["ranking"] if entry["name"] == name)

    def peak(self) -> str:
        """The numbers of passes at which the composite score is within its interval of the best."""
        levels = [level for level in self.json["levels"] if level["score"]]
        counts = [level["passes"] for level in levels if level["score"]["high"] >= 1]
        best = max(levels, key=lambda level: level["score"]["value"], default=None)
        return f"{best['passes']} ({min(counts)} to {max(counts)})" if best else "not measured"


def disputed(rankings: Sequence[Ranking]) -> list[str]:
    """The passes that matter in one run and are not selected in another."""
    matter = set().union(*(ranking.passes(MATTERS) for ranking in rankings))
    return sorted(name for name in matter if any(name not in ranking.passes() for ranking in rankings))


def _change(gain: Json) -> str:
    return f"{-100 * gain['value']:+.0f}%"


def _order(ranking: Ranking) -> str:
    steps = (f"{' + '.join(level['added'])} {_change(level['effect']['gain'])}" for level in ranking.selected)
    return ", ".join(steps) or "none"


def _costliest(ranking: Ranking) -> str:
    """Of the selected levels, by the share that it adds to the compile time."""
    costs = [level for level in ranking.selected if level["effect"]["compile_gain"]["high"] < 0]
    level = min(costs, key=lambda level: level["effect"]["compile_gain"]["value"], default=None)
    return f"{' + '.join(level['added'])} {_change(level['effect']['compile_gain'])}" if level else "none"


def _fate(entry: Json) -> str:
    def effect(of: Json) -> str:
        return _change(of["gain"]) if of["verdict"] in ("gain", "loss") else str(of["verdict"])

    place = f"at level {entry['level']}" if entry["level"] else "at the end"
    words = f"alone {effect(entry['alone'])}, {place} {effect(entry['effect'])}"
    if entry["alone"] == entry["effect"]:
        words = effect(entry["alone"])
    return words + (f", idle before {' + '.join(entry['enabled_by'])}" if entry["enabled_by"] else "")


def _table(rankings: Iterable[Ranking], columns: dict[str, Callable[[Ranking], str]]) -> str:
    rows = ([each.experiment.name, *(cell(each) for cell in columns.values())] for each in rankings)
    return markdown_table(["Selection", *columns], rows)


def as_markdown(rankings: Sequence[Ranking]) -> str:
    def case(ranking: Ranking) -> tuple[str, str]:
        return ranking.experiment.model, ranking.experiment.objective

    def duration(ranking: Ranking) -> str:
        return f"{ranking.json['seconds']:.0f}" + ("" if ranking.json["complete"] else ", cut short")

    def fate_of(name: str) -> Callable[[Ranking], str]:
        return lambda ranking: _fate(ranking.entry(name))

    rankings = sorted(rankings, key=lambda ranking: ranking.experiment.name)
    agreements = []
    for (model, objective), group in groupby(rankings, case):
        if len(runs := [ranking for ranking in group if ranking.json["complete"]]) > 1:
            verdict = f"differ on {', '.join(disputed(runs))}" if disputed(runs) else "agree"
            agreements.append(
                f"- {model}, {objective}: on the levels of {MATTERS:.0%} or more, the runs {verdict}."
            )
    sections = [
        _table(
            rankings,
            {"Seconds": duration, "Loads": lambda each: str(each.json["measurements"]), "Levels": _order},
        ),
        "\n".join(agreements),
        _table(rankings, {"Costliest to compile": _costliest, "Passes at the score's peak": Ranking.peak}),
        _table(rankings, {name: fate_of(name) for name in _WATCHED}),
    ]
    return "\n\n".join(filter(None, sections))
