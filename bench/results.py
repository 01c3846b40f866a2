"""What a race measured, and the figures that follow from it."""

from dataclasses import dataclass, field
from statistics import median, quantiles

PEER_TITLES = {
    "onnxruntime": "ONNX Runtime",
    "onnxruntime-exact": "ONNX Runtime, exact",
    "openvino": "OpenVINO",
    "ncnn": "ncnn",
    "mnn": "MNN",
}


@dataclass(frozen=True)
class Result:
    """One contestant's part."""

    name: str
    version: str
    round_ms: list[float]  # For each image. Empty if only its load was timed.
    load_ms: float
    load_and_first_run_ms: float
    added_peak_bytes: int
    error: float = 0  # Relative L2, from the oracle on the float32 model.

    @property
    def median_ms(self) -> float:
        return median(self.round_ms)


@dataclass(frozen=True)
class Profile:
    """What graphopt says of its own plan."""

    reference_share: float
    bound_ms: float
    arena_bytes: int
    live_bytes: int


@dataclass(frozen=True)
class Ratio:
    """Another's time over ours, round by round. Above 1, graphopt is faster."""

    peer: str
    lower_quartile: float
    median: float
    upper_quartile: float


def ratio_of(peer: str, their_ms: list[float], our_ms: list[float]) -> Ratio:
    pairs = zip(their_ms, our_ms, strict=True)
    return Ratio(peer, *quantiles((theirs / ours for theirs, ours in pairs), method="inclusive"))


@dataclass(frozen=True)
class Race:
    """All contestants on one model with one number of threads."""

    model: str
    threads: int
    ours: Result
    others: list[Result]
    profile: Profile
    withdrawn: dict[str, str] = field(default_factory=dict)  # Why a peer has no result.
    is_quantized: bool = False

    @property
    def results(self) -> list[Result]:
        return [self.ours, *self.others]

    @property
    def ratios(self) -> dict[str, Ratio]:
        timed = (other for other in self.others if other.round_ms)
        return {other.name: ratio_of(other.name, other.round_ms, self.ours.round_ms) for other in timed}

    @property
    def ratio(self) -> Ratio | None:
        """Against one peer throughout: taking the fastest of each round would credit them with noise."""
        peers = [ratio for name, ratio in self.ratios.items() if name in PEER_TITLES]
        return min(peers, key=lambda ratio: ratio.median, default=None)
