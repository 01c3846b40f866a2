"""The whole census, as a scenario of suite.py."""

from pathlib import Path

from catalog import ROOT
from census.cases import cases_of, table_ops
from census.heats import run_heats
from census.summary import as_json, as_markdown
from effort import Effort
from worker_process import ContestantError

THREADS = (1, 2)
_ROWS = ROOT / "build" / "bench" / "census.json"


def measure(bin_dir: Path, effort: Effort) -> str:
    rows = list(run_heats(cases_of(table_ops()), bin_dir, THREADS, effort.census_rounds))
    _ROWS.parent.mkdir(parents=True, exist_ok=True)
    _ROWS.write_text(as_json(rows))
    if failed := next((row for row in rows if row.failure), None):
        raise ContestantError(f"graphopt fails on {failed.case}: {failed.failure}")
    return as_markdown(rows)
