"""Presents the census as lines, as JSON and as the performance page's section."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from statistics import geometric_mean

from census.engines import OURS, PEERS
from census.rows import Row
from tables import markdown_table

_FLOOR = 0.8


def as_line(row: Row) -> str:
    if row.failure:
        return f"FAILED {row.case}: {row.failure}"
    ratio = f"{row.ratio:6.2f}{'x' if row.is_held else '~'}" if row.peer else "-"
    times = (f"{row.microseconds(name):.0f}" if name in row.round_us else "-" for name in (OURS, *PEERS))
    reference = f"  [{row.reference_share:.0%} reference]" if row.reference_share else ""
    return f"{ratio:>7} {row.threads:2} {' '.join(f'{time:>7}' for time in times)}  {row.case}{reference}"


def as_json(rows: Sequence[Row]) -> str:
    def entry(row: Row) -> dict[str, object]:
        return asdict(row) | {"peer": row.peer, "ratio": row.peer and row.ratio, "is_held": row.is_held}

    return "[\n" + ",\n".join(json.dumps(entry(row)) for row in rows) + "\n]\n"


def as_markdown(rows: Sequence[Row]) -> str:
    held = [row for row in rows if row.is_held]
    totals = []
    for threads in sorted({row.threads for row in held}):
        ratios = [row.ratio for row in held if row.threads == threads]
        counts = (sum(ratio < bar for ratio in ratios) for bar in (1, _FLOOR))
        totals.append([str(threads), str(len(ratios)), f"{geometric_mean(ratios):.2f}", *map(str, counts)])

    worst: dict[str, float] = {}
    for row in sorted(held, key=lambda row: row.ratio):
        worst.setdefault(row.op, row.ratio)
    behind = ", ".join(f"{op} {ratio:.2f}" for op, ratio in worst.items() if ratio < _FLOOR)
    on_reference = ", ".join(sorted({row.op for row in held if row.reference_share}))
    paragraphs = [
        f"{len({row.case for row in rows})} cases of {len({row.op for row in rows})} ops.",
        markdown_table(["Threads", "Cases held", "Geometric mean", "Under 1", f"Under {_FLOOR}"], totals),
        behind and f"Ops with a case under {_FLOOR}, and their worst ratio: {behind}.",
        on_reference and f"Ops with a held case that spends time in a reference kernel: {on_reference}.",
    ]
    return "\n\n".join(filter(None, paragraphs))
