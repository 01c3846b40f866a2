"""Presents the races as Markdown or as JSON."""

import json
import os
import platform
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from contestants import VARIANTS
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
            "ratio": asdict(race.ratio) if race.ratio else None,
            "ratios": {name: asdict(ratio) for name, ratio in race.ratios.items()},
            **asdict(race.profile),
            "withdrawn": race.withdrawn,
            "contestants": [asdict(result) | {"median_ms": result.median_ms} for result in race.results],
        }

    document = {"processor": _processor(), **asdict(conditions), "races": [entry(race) for race in races]}
    return json.dumps(document, indent=2)


def as_markdown(races: list[Race], conditions: Conditions) -> str:
    engines = {result.name: result.version for race in races for result in race.results}
    versions = ", ".join(f"{name} {version}" for name, version in engines.items() if name not in VARIANTS)
    facts = [
        f"- Processor: {_processor()}",
        f"- Versions: {versions}",
        f"- Models: float32 and batch 1 unless stated, {conditions.exporter} exporter",
        f"- Rounds: {conditions.rounds}; loads: {conditions.loads}",
    ]
    if conditions.disabled_passes:
        facts.append(f"- Disabled passes: {', '.join(conditions.disabled_passes)}")
    facts += [f"- No {name} on {race.model}: {why}" for race in races for name, why in race.withdrawn.items()]

    def each(figure: Callable[[Result], str], *left_out: str) -> Callable[[Race], dict[str, str]]:
        return lambda race: {
            result.name: figure(result) for result in race.results if result.name not in left_out
        }

    sections = [
        "\n".join(facts),
        "### Latency (ms)",
        "The bound is the time of graphopt's remaining multiplications at the measured peak. The ratio is "
        "the time of the faster of ONNX Runtime and OpenVINO, or in int8 of ONNX Runtime's exact mode, over "
        "graphopt's: the rounds' median and middle half.",
        _table(races, each(lambda result: f"{result.median_ms:.2f}", *VARIANTS), _verdict),
        "### Time for each image over graphopt's",
        _table(races, lambda race: {name: f"{ratio.median:.2f}" for name, ratio in race.ratios.items()}),
        "### Load (ms)",
        _table(races, each(lambda result: f"{result.load_ms:.0f}", "tuned", "batch-8")),
        "### Load and first run (ms)",
        _table(races, each(lambda result: f"{result.load_and_first_run_ms:.0f}", "tuned", "batch-8")),
        "### Peak memory added by loading and running (MB)",
        _table(races, each(lambda result: f"{result.added_peak_bytes / 1e6:.0f}", "batch-8"), _arena),
    ]
    if quantized := [race for race in races if race.is_quantized]:
        sections += [
            "### Error of the quantized models",
            "Relative L2, from the float32 model. The contestant float32 is graphopt on that model.",
            _table(quantized, each(lambda result: f"{result.error:.3f}", *VARIANTS)),
        ]
    return "\n\n".join(sections)


def _verdict(race: Race) -> dict[str, str]:
    cells = {"bound": f"{race.profile.bound_ms:.2f}"}
    if ratio := race.ratio:
        cells["ratio"] = f"{ratio.median:.2f}x"
        cells["spread"] = f"{ratio.lower_quartile:.2f}-{ratio.upper_quartile:.2f}"
    return cells | {"in reference kernels": f"{race.profile.reference_share:.1%}"}


def _arena(race: Race) -> dict[str, str]:
    arena, live = race.profile.arena_bytes, race.profile.live_bytes
    return {"arena": f"{arena / 1e6:.1f}", "arena over live": f"{arena / live:.2f}"}


def _table(races: list[Race], *column_groups: Callable[[Race], dict[str, str]]) -> str:
    """A row for each race, padded to be read in a terminal too."""
    columns = {"model": [race.model for race in races], "threads": [str(race.threads) for race in races]}
    for group in column_groups:
        cells = [group(race) for race in races]
        columns |= {heading: [row.get(heading, "-") for row in cells] for own in cells for heading in own}
    headings = list(columns)
    widths = [max(map(len, [heading, *cells])) for heading, cells in columns.items()]

    def line(cells: list[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    rule = ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])]
    return "\n".join(map(line, [headings, rule, *map(list, zip(*columns.values(), strict=True))]))


def _processor() -> str:
    """Virtual machines often give a bare brand name, so the family and the vector extensions go with it."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    info = {key.strip(): value.strip() for key, _, value in lines}
    flags = info.get("flags", info.get("Features", "")).split()
    details = [f"{key} {info[key]}" for key in ("cpu family", "model") if key in info]
    details += [
        flag for flag in ("avx2", "avx512f", "avx512_vnni", "amx_int8", "asimd", "sve") if flag in flags
    ]
    details.append(f"{len(os.sched_getaffinity(0))} logical cores")
    return f"{info.get('model name', platform.machine())} ({', '.join(details)})"
