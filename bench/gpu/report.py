"""Presents a run as Markdown and as JSON."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from statistics import median

import selections
from gpu.engines import PYTORCH
from gpu.heats import GRAPHOPT, TUNED, Entry, Heat
from gpu.outcomes import Part, Status
from results import Ratio, ratio_of
from tables import markdown_table

# On this GPU, in this precision, at batch 1.
TARGET_GPU = "H100"
TARGET_PRECISION = "fp16"
TARGET_MS = {"resnet50": 0.6, "yolov8n": 1.0}
TARGET_RATIO = 1.3


@dataclass
class Report:
    facts: dict[str, str]
    parts: list[Part] = field(default_factory=list)
    heats: list[Heat] = field(default_factory=list)
    is_finished: bool = False
    seconds: float = 0
    study: list[selections.Ranking] | None = None  # In the place of the heats.

    @property
    def tally(self) -> Counter[Status]:
        entries = (entry for heat in self.heats for entry in heat.entries.values())
        return Counter([*(part.status for part in self.parts), *(entry.status for entry in entries)])

    @property
    def exit_status(self) -> int:
        if self.tally[Status.FAILED]:
            return 1
        return 3 if self.tally[Status.CUT_SHORT] or not self.is_finished else 0


@dataclass(frozen=True)
class Target:
    model: str
    contestant: str
    goal: str
    measured: float | None
    verdict: str


def _ratio(heat: Heat, ours: str, peer: str) -> Ratio | None:
    our_ms, their_ms = (heat.entries.get(name, Entry()).round_ms for name in (ours, peer))
    return ratio_of(peer, their_ms, our_ms) if our_ms and their_ms else None


def targets(heats: Sequence[Heat]) -> list[Target]:
    found = []
    for model, most_ms in TARGET_MS.items():
        matches = (heat for heat in heats if (heat.model, heat.precision) == (model, TARGET_PRECISION))
        heat = next(matches, Heat(model, TARGET_PRECISION, {}))
        for name in (GRAPHOPT, TUNED):
            entry = heat.entries.get(name, Entry())
            ms = median(entry.round_ms) if entry.round_ms else None
            lead = ratio.median if (ratio := _ratio(heat, name, PYTORCH)) else None
            for goal, measured, is_met in (
                (f"at most {most_ms} ms", ms, ms is not None and ms <= most_ms),
                (f"at least {TARGET_RATIO}x PyTorch", lead, lead is not None and lead >= TARGET_RATIO),
            ):
                found.append(Target(model, name, goal, measured, _verdict(entry, measured, is_met)))
    return found


def _verdict(entry: Entry, measured: float | None, is_met: bool) -> str:
    if measured is None:
        return "not measured"
    if not entry.detail.startswith("cuda") or TARGET_GPU not in entry.detail:
        return f"not CUDA on an {TARGET_GPU}"
    return "met" if is_met else "missed"


def as_json(report: Report) -> str:
    tally = {status.value: report.tally[status] for status in Status}
    return json.dumps(
        asdict(report) | {"tally": tally, "targets": list(map(asdict, targets(report.heats)))}, indent=2
    )


def as_markdown(report: Report) -> str:
    tally = ", ".join(f"{report.tally[status]} {status.value}" for status in Status)
    sections = [
        "# graphopt on a GPU",
        f"**{tally}**, in {report.seconds:.0f} s."
        + ("" if report.is_finished else " The run did not finish."),
        "\n".join(f"- {name}: {fact}" for name, fact in report.facts.items()),
        "## Checks",
        markdown_table(
            ["Part", "Outcome", "Detail"],
            ([part.name, part.status.value, part.detail] for part in report.parts),
        ),
        *(_benchmark(report) if report.study is None else ["## Study", selections.as_markdown(report.study)]),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _benchmark(report: Report) -> list[str]:
    return [
        "## Benchmark",
        "Milliseconds for one image that is on the device, until the output is there. The lead is PyTorch's "
        "time over graphopt's: the median and the middle half of the rounds.",
        _latencies(report.heats),
        _notes(report.heats),
        f"## Targets: {TARGET_GPU}, {TARGET_PRECISION}",
        markdown_table(
            ["Model", "Contestant", "Target", "Measured", "Verdict"],
            (
                [
                    each.model,
                    each.contestant,
                    each.goal,
                    f"{each.measured:.3f}" if each.measured else "",
                    each.verdict,
                ]
                for each in targets(report.heats)
            ),
        ),
    ]


def _latencies(heats: Sequence[Heat]) -> str:
    if not heats:
        return "Nothing was timed."

    def latency(entry: Entry) -> str:
        return f"{median(entry.round_ms):.3f}" if entry.round_ms else entry.status.value

    def lead(ratio: Ratio | None) -> str:
        return f"{ratio.median:.2f} ({ratio.lower_quartile:.2f}-{ratio.upper_quartile:.2f})" if ratio else ""

    rows = (
        [
            *(heat.model, heat.precision, *map(latency, heat.entries.values())),
            *(lead(_ratio(heat, name, PYTORCH)) for name in (GRAPHOPT, TUNED)),
        ]
        for heat in heats
    )
    return markdown_table(["Model", "Precision", *heats[0].entries, "Lead", "Lead, tuned"], rows)


def _notes(heats: Sequence[Heat]) -> str:
    """Why each missing time is missing; one line for each reason."""
    places = defaultdict(list)
    for heat in heats:
        for name, entry in heat.entries.items():
            if entry.status != Status.PASSED:
                places[name, entry.status.value, entry.detail].append(f"{heat.model} {heat.precision}")
    lines = []
    for (name, status, detail), cases in places.items():
        where = "throughout" if len(cases) == len(heats) else f"on {', '.join(cases)}"
        lines.append(f"- {name}, {status} {where}: {detail}")
    return "\n".join(lines)
