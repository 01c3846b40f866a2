"""Times graphopt side by side with other engines on the chosen models, and prints the tables."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

import contestants
from arguments import at_least
from catalog import BIN_DIR, EXPORTERS
from effort import FULL, Effort
from peers import PEERS
from published import PUBLISHED, UnavailableError
from race import run_race
from report import Conditions, as_json, as_markdown
from worker_process import ContestantError
from workloads import ALL_THREADS, BENCHMARKED, Raced

_ALL_MODELS: dict[str, Raced] = {**BENCHMARKED, **PUBLISHED}


def thread_count(text: str) -> int:
    return ALL_THREADS if text == "all" else at_least(1)(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=_ALL_MODELS, default=list(BENCHMARKED), help="default: all")
    add(
        "--variants",
        nargs="*",
        choices=contestants.VARIANTS,
        default=contestants.VARIANTS,
        help="default: all",
    )
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all")
    add("--exporter", choices=EXPORTERS, default="torchscript", help="default: %(default)s")
    add("--threads", nargs="+", type=thread_count, default=[1, ALL_THREADS], help="default: 1 all")
    add(
        "--rounds",
        type=at_least(2),
        default=FULL.rounds,
        help="turns for each contestant (default: %(default)s)",
    )
    add("--loads", type=at_least(1), default=FULL.loads, help="new processes for each (default: %(default)s)")
    add("--disable", nargs="+", default=[], metavar="PASS", help="graphopt's passes to switch off")
    add(
        "--bin-dir",
        type=Path,
        default=BIN_DIR,
        help="graphopt's programs (default: $GRAPHOPT_BIN_DIR, or else build/release/bin)",
    )
    add("--json", action="store_true", help="print JSON, with each round's times, instead of tables")
    arguments = parser.parse_args()
    if not (arguments.bin_dir / contestants.GRAPHOPT_WORKER).is_file():
        parser.error(f"{arguments.bin_dir} has no {contestants.GRAPHOPT_WORKER}; `make build` builds it")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    disabled_passes = [name for names in arguments.disable for name in names.split(",")]
    ours = contestants.graphopt(arguments.bin_dir, disabled_passes)
    field = [
        ours,
        *(contestants.variant(name, ours) for name in arguments.variants),
        *map(contestants.peer, arguments.peers),
    ]
    effort = Effort(rounds=arguments.rounds, loads=arguments.loads)
    races = []
    for name in arguments.models:
        for threads in arguments.threads:
            try:
                race = run_race(_ALL_MODELS[name], arguments.exporter, field, threads, effort)
            except UnavailableError as error:
                print(f"No race on {name}: {error}", file=sys.stderr)
                break
            except ContestantError as error:
                sys.exit(f"{name}: {error}")
            print(f"{race.model}, threads {race.threads}: {race.ours.median_ms:.2f} ms", file=sys.stderr)
            races.append(race)

    conditions = Conditions(effort, arguments.exporter, disabled_passes)
    print((as_json if arguments.json else as_markdown)(races, conditions))


if __name__ == "__main__":
    main()
