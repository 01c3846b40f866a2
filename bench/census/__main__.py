"""Runs the census for some ops: PYTHONPATH=bench:models python -m census Sin 'Reduce*'

Each line has the ratio to the faster peer (with ~ where the case is not held to the targets), the threads,
and the microseconds of graphopt, ONNX Runtime and OpenVINO.
"""

import argparse
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from catalog import BIN_DIR
from census.cases import cases_of, table_ops
from census.heats import run_heats
from census.scenario import THREADS
from census.summary import as_json, as_line, as_markdown
from effort import QUICK


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("ops", nargs="*", default=["*"], metavar="OP", help="a name from the operator table, or a pattern")
    add("--containing", default="", metavar="TEXT", help="only the cases with this in their name")
    add("--threads", type=int, action="append", help="may be repeated; default: 1 and 2")
    add("--rounds", type=int, default=QUICK.census_rounds)
    add("--json", type=Path, metavar="FILE", help="write all rows there")
    add("--bin-dir", type=Path, default=BIN_DIR, help="default: $GRAPHOPT_BIN_DIR, or else build/release/bin")
    arguments = parser.parse_args()

    ops = [op for op in table_ops() if any(fnmatchcase(op, pattern) for pattern in arguments.ops)]
    cases = [case for case in cases_of(ops) if arguments.containing in case.name]
    if not cases:
        parser.error("no case matches")
    rows = []
    for row in run_heats(cases, arguments.bin_dir, arguments.threads or THREADS, arguments.rounds):
        print(as_line(row), flush=True)
        rows.append(row)
    if arguments.json:
        arguments.json.write_text(as_json(rows))
    print(f"\n{as_markdown(rows)}")
    return any(row.failure for row in rows)


if __name__ == "__main__":
    sys.exit(main())
