"""What a race measured, and the figures that follow from it."""

from dataclasses import dataclass
from statistics import median, quantiles


@dataclass(frozen=True)
class Result:
    """One contestant's part."""

    name: str
    version: str
    round_ms: list[float]
    load_ms: float
    load_and_first_run_ms: float
    added_peak_bytes: int

    @property
    def median_ms(self) -> float:
        return median(self.round_ms)


@dataclass(frozen=True)
class Ratio:
    """A peer's time over ours, round by round. Above 1, graphopt is faster."""

    peer: str
    lower_quartile: float
    median: float
    upper_quartile: float


@dataclass(frozen=True)
class Race:
    """All contestants on one model with one number of threads."""

    model: str
    threads: int
    ours: Result
    peers: list[Result]
    reference_share: float

    @property
    def results(self) -> list[Result]:
        return [self.ours, *self.peers]

    @property
    def ratio(self) -> Ratio:
        """Against one peer throughout: taking the faster of each round would credit the peers with noise."""
        return min(map(self._ratio_to, self.peers), key=lambda ratio: ratio.median)

    def _ratio_to(self, peer: Result) -> Ratio:
        pairs = zip(peer.round_ms, self.ours.round_ms, strict=True)
        return Ratio(peer.name, *quantiles((theirs / ours for theirs, ours in pairs), method="inclusive"))
