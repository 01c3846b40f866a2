"""How often the benchmark repeats each measurement."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    rounds: int = 12
    turn_runs: int = 3  # The fewest timed runs in a turn.
    loads: int = 3
    stream_rounds: int = 5
    camera_rounds: int = 3
    caller_rounds: int = 5
    growth_rounds: int = 9
    census_rounds: int = 9


FULL = Effort()
QUICK = Effort(
    rounds=5,
    turn_runs=1,
    loads=1,
    stream_rounds=2,
    camera_rounds=1,
    caller_rounds=2,
    growth_rounds=3,
    census_rounds=3,
)
