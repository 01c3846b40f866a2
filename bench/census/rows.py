"""What the census measured for one case on one number of threads."""

from dataclasses import dataclass, field
from statistics import median

from census.engines import OURS

_SHORTEST_MICROSECONDS = 20


@dataclass
class Row:
    op: str
    case: str
    threads: int
    has_strings: bool = False
    round_us: dict[str, list[float]] = field(default_factory=dict)  # By contestant.
    left_out: dict[str, str] = field(default_factory=dict)  # Why a contestant has no times.
    reference_share: float = 0

    def microseconds(self, contestant: str) -> float:
        return median(self.round_us[contestant])

    @property
    def failure(self) -> str | None:
        return self.left_out.get(OURS)

    @property
    def ratios(self) -> dict[str, float]:
        """Each peer's time over ours, round by round. Above 1, graphopt is faster."""
        return {
            peer: median(theirs / ours for theirs, ours in zip(times, self.round_us[OURS], strict=True))
            for peer, times in self.round_us.items()
            if peer != OURS and not self.failure
        }

    @property
    def peer(self) -> str | None:
        """The faster one."""
        ratios = self.ratios
        return min(ratios, key=ratios.__getitem__, default=None)

    @property
    def ratio(self) -> float:
        return min(self.ratios.values())

    @property
    def is_held(self) -> bool:
        """To the targets. A case is too short for that only if it is short both here and in the peer."""
        if self.has_strings or not (peer := self.peer):
            return False
        return max(self.microseconds(OURS), self.microseconds(peer)) >= _SHORTEST_MICROSECONDS
