"""A case's expected outputs, and whether a contestant's agree with them."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from census.case import Check
from census.operands import Tensor
from oracle import open_oracle

_TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-10}
# A peer may be this far off, so that its faster approximations stay in the race.
_PEER_TOLERANCES = {"float16": 1e-2, "float32": 1e-3, "float64": 1e-6}
_MOST_OFF_BY_ONE = 0.02
_STANDARD_ERRORS = 6


def expected_outputs(path: Path, model: onnx.ModelProto, feed: list[Tensor], check: Check) -> list[Tensor]:
    """ONNX's own implementation stands in where ONNX Runtime lacks the op or the type."""
    named = {info.name: tensor for info, tensor in zip(model.graph.input, feed, strict=True)}
    oracle: Any = None
    if not check.by_onnx:
        try:
            oracle = open_oracle(path)
        except Exception:  # ONNX Runtime's errors share no base.
            oracle = None
    return list(map(np.asarray, (oracle or ReferenceEvaluator(model)).run(None, named)))


def mismatch(actual: list[Tensor], expected: list[Tensor], check: Check, is_peer: bool = False) -> str | None:
    if len(actual) != len(expected):
        return f"{len(actual)} outputs, not {len(expected)}"
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if fault := _fault(got, wanted, check, is_peer):
            return f"output {index} {fault}"
    return None


def _fault(got: Tensor, wanted: Tensor, check: Check, is_peer: bool) -> str | None:
    if got.shape != wanted.shape:
        return f"has the shape {got.shape}, not {wanted.shape}"
    if wanted.dtype.kind in "OU":
        return None if got.tolist() == wanted.tolist() else "has other strings"
    if got.dtype != wanted.dtype:
        return f"is {got.dtype}, not {wanted.dtype}"
    if check.is_random:
        return _statistical_fault(got.astype(np.float64).ravel(), wanted.astype(np.float64).ravel())
    if np.array_equal(got, wanted):
        return None
    if wanted.dtype.kind == "f":
        usual = (_PEER_TOLERANCES if is_peer else _TOLERANCES)[wanted.dtype.name]
        return _rounding_fault(got, wanted, max(usual, check.tolerance or 0))
    share = np.mean(got != wanted)
    if check.is_quantized and share <= _MOST_OFF_BY_ONE and np.abs(got.astype(np.int32) - wanted).max() == 1:
        return None
    return f"differs in {share:.3%} of its elements"


def _rounding_fault(got: Tensor, wanted: Tensor, tolerance: float) -> str | None:
    is_finite = np.isfinite(wanted)
    if not is_finite.all():
        if not np.array_equal(got[~is_finite], wanted[~is_finite], equal_nan=True):
            return "has other infinities or NaNs"
        got, wanted = got[is_finite], wanted[is_finite]
    distance = math.sqrt(np.square(np.subtract(got, wanted, dtype=np.float64)).sum())
    norm = math.sqrt(np.square(wanted, dtype=np.float64).sum())
    return None if distance <= tolerance * norm else f"has a relative error of {distance / (norm or 1):.2g}"


def _statistical_fault(got: Tensor, wanted: Tensor) -> str | None:
    """Compares the first moments, and the correlation of neighbours, within their standard errors."""
    ours, theirs = ((sample - wanted.mean()) / wanted.std() for sample in (got, wanted))
    statistics: dict[str, Callable[[Tensor], Tensor]] = {
        "mean": lambda x: x,
        "variance": np.square,
        "kurtosis": lambda x: np.square(np.square(x)),
        "serial correlation": lambda x: x[1:] * x[:-1],
    }
    for name, terms_of in statistics.items():
        a, b = terms_of(ours), terms_of(theirs)
        if not abs(a.mean() - b.mean()) <= _STANDARD_ERRORS * math.sqrt((a.var() + b.var()) / a.size):
            return f"has another {name}"
    return None
