"""Presents the races as Markdown or as JSON."""

import json
import os
import platform
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from results import Race, Result


@dataclass(frozen=True)
class Conditions:
    exporter: str
    rounds: int
    loads: int
    disabled_passes: list[str]


def as_json(races: list[Race], conditions: Conditions) -> str:
    def entry(race: Race) -> dict[str, object]:
        return {
            "model": race.model,
            "threads": race.threads,
            "ratio": asdict(race.ratio),
            "reference_share": race.reference_share,
            "contestants": [asdict(result) | {"median_ms": result.median_ms} for result in race.results],
        }

    document = {"processor": _processor(), **asdict(conditions), "races": [entry(race) for race in races]}
    return json.dumps(document, indent=2)


def as_markdown(races: list[Race], conditions: Conditions) -> str:
    versions = ", ".join(f"{result.name} {result.version}" for result in races[0].results)
    facts = [
        f"- Processor: {_processor()}",
        f"- Versions: {versions}",
        f"- Models: float32, batch 1, {conditions.exporter} exporter",
        f"- Rounds: {conditions.rounds}; loads: {conditions.loads}",
    ]
    if conditions.disabled_passes:
        facts.append(f"- Disabled passes: {', '.join(conditions.disabled_passes)}")

    sections = [
        "\n".join(facts),
        "### Latency (ms)",
        "The ratio is the faster peer's time over graphopt's: the rounds' median and middle half.",
        _table(races, lambda result: f"{result.median_ms:.2f}", _verdict),
        "### Load (ms)",
        _table(races, lambda result: f"{result.load_ms:.0f}"),
        "### Load and first run (ms)",
        _table(races, lambda result: f"{result.load_and_first_run_ms:.0f}"),
        "### Peak memory added by loading and running (MB)",
        _table(races, lambda result: f"{result.added_peak_bytes / 1e6:.0f}"),
    ]
    return "\n\n".join(sections)


def _verdict(race: Race) -> dict[str, str]:
    ratio = race.ratio
    return {
        "ratio": f"{ratio.median:.2f}x",
        "spread": f"{ratio.lower_quartile:.2f}-{ratio.upper_quartile:.2f}",
        "in reference kernels": f"{race.reference_share:.1%}",
    }


def _table(
    races: list[Race],
    figure: Callable[[Result], str],
    further_columns: Callable[[Race], dict[str, str]] = lambda _: {},
) -> str:
    """A row for each race and a column for each contestant, padded to be read in a terminal too."""
    rows = [
        {"model": race.model, "threads": str(race.threads)}
        | {result.name: figure(result) for result in race.results}
        | further_columns(race)
        for race in races
    ]
    headings = list(rows[0])
    widths = [max(len(heading), *(len(row[heading]) for row in rows)) for heading in headings]

    def line(cells: list[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    rule = ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])]
    return "\n".join(map(line, [headings, rule, *(list(row.values()) for row in rows)]))


def _processor() -> str:
    """Virtual machines often give a bare brand name, so the family and the vector extensions go with it."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    info = {key.strip(): value.strip() for key, _, value in lines}
    flags = info.get("flags", info.get("Features", "")).split()
    details = [f"{key} {info[key]}" for key in ("cpu family", "model") if key in info]
    details += [flag for flag in ("avx2", "avx512f", "asimd", "sve") if flag in flags]
    details.append(f"{len(os.sched_getaffinity(0))} logical cores")
    return f"{info.get('model name', platform.machine())} ({', '.join(details)})"
