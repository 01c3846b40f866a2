"""Tunes a grid of single convolutions, draws which algorithm wins where, and prints each one's error."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from statistics import geometric_mean, median

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

import numpy as np
import onnx
from onnx import helper, numpy_helper

from catalog import BIN_DIR

# Channels and the image's side, from a network's front to its back.
_STAGES = ((8, 112), (16, 112), (32, 56), (64, 56), (128, 28), (256, 14), (512, 7))
_KERNELS = (1, 3, 5, 7, 11, 15, 31)
# The tuner's float64 reference would take minutes beyond this.
_MOST_MULTIPLY_ADDS = 4e9

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = {
    "direct": "#dddddd",
    "lowering": "#56b4e9",
    "paired": "#f0e442",
    "strassen": "#d55e00",
    "depthwise": "#cc79a7",
    "winograd": "#e69f00",
    "fft": "#009e73",
}
_CELL_WIDTH, _CELL_HEIGHT, _LEFT, _TOP = 84, 36, 160, 52


@dataclass(frozen=True)
class Panel:
    title: str
    stride: int = 1
    is_depthwise: bool = False


_PANELS = (Panel("Stride 1"), Panel("Stride 2", stride=2), Panel("Depthwise, stride 1", is_depthwise=True))


@dataclass(frozen=True)
class Layer:
    panel: Panel
    channels: int
    side: int
    kernel: int

    @property
    def weight_shape(self) -> tuple[int, ...]:
        return (self.channels, 1 if self.panel.is_depthwise else self.channels, self.kernel, self.kernel)

    @property
    def is_worth_timing(self) -> bool:
        multiply_adds = prod(self.weight_shape) * (self.side / self.panel.stride) ** 2
        return self.kernel <= self.side and multiply_adds <= _MOST_MULTIPLY_ADDS

    def model(self) -> onnx.ModelProto:
        weights = np.random.default_rng(1).standard_normal(self.weight_shape, np.float32)
        node = helper.make_node(
            "Conv",
            ["x", "w"],
            ["y"],
            pads=[self.kernel // 2] * 4,
            strides=[self.panel.stride] * 2,
            group=self.channels // self.weight_shape[1],
        )
        graph = helper.make_graph(
            [node],
            "layer",
            [
                helper.make_tensor_value_info(
                    "x", onnx.TensorProto.FLOAT, [1, self.channels, self.side, self.side]
                )
            ],
            [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
            [numpy_helper.from_array(weights, "w")],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


@dataclass(frozen=True)
class Candidate:
    algorithm: str
    block_scale: float
    microseconds: float
    estimated_microseconds: float
    error: float
    dropped: bool


@dataclass(frozen=True)
class Outcome:
    candidates: list[Candidate]

    def fastest(self, algorithm: str | None = None) -> Candidate:
        kept = (one for one in self.candidates if not one.dropped and algorithm in (None, one.algorithm))
        return min(kept, key=lambda one: one.microseconds)

    @property
    def default(self) -> Candidate:
        unscaled = (one for one in self.candidates if one.block_scale == 1)
        return min(unscaled, key=lambda one: one.estimated_microseconds)


def tune(layer: Layer, graphopt: Path) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "layer.onnx"
        onnx.save(layer.model(), model)
        command = [str(graphopt), "tune", str(model), "--threads", "1", "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{layer}: {done.stderr}")
    (problem,) = json.loads(done.stdout)["problems"]
    fields = Candidate.__dataclass_fields__
    return Outcome(
        [Candidate(*(candidate[field] for field in fields)) for candidate in problem["candidates"]]
    )


def _text(x: float, y: float, words: str, style: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{words}</text>'


def _draw_panel(panel: Panel, outcomes: dict[Layer, Outcome]) -> Iterator[str]:
    yield _text(8, _TOP - 8, panel.title, 'font-weight="bold"')
    for column, kernel in enumerate(_KERNELS):
        yield _text(_LEFT + (column + 0.5) * _CELL_WIDTH, _TOP - 8, f"{kernel}x{kernel}")
    for row, (channels, side) in enumerate(_STAGES):
        y = _TOP + row * _CELL_HEIGHT
        yield _text(_LEFT - 8, y + 22, f"{channels} channels, {side}x{side}", 'text-anchor="end"')
        for column, kernel in enumerate(_KERNELS):
            if not (outcome := outcomes.get(Layer(panel, channels, side, kernel))):
                continue
            x = _LEFT + column * _CELL_WIDTH
            winner = outcome.fastest()
            colour = _COLOURS[winner.algorithm.partition("_")[0]]
            size = f'width="{_CELL_WIDTH - 2}" height="{_CELL_HEIGHT - 2}"'
            gain = outcome.fastest("direct").microseconds / winner.microseconds
            yield f'<rect x="{x + 1}" y="{y + 1}" {size} fill="{colour}"/>'
            yield _text(x + _CELL_WIDTH / 2, y + 15, winner.algorithm)
            yield _text(x + _CELL_WIDTH / 2, y + 29, f"{gain:.1f}x")


def draw(outcomes: dict[Layer, Outcome]) -> str:
    width = _LEFT + len(_KERNELS) * _CELL_WIDTH + 8
    panel_height = _TOP + len(_STAGES) * _CELL_HEIGHT - 16
    size = f'width="{width}" height="{len(_PANELS) * panel_height + 24}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">',
        f'<rect {size} fill="white"/>',
        _text(8, 18, "The fastest algorithm for each kernel size and layer, and its speed over direct", ""),
    ]
    for number, panel in enumerate(_PANELS):
        lines += [
            f'<g transform="translate(0 {number * panel_height})">',
            *_draw_panel(panel, outcomes),
            "</g>",
        ]
    return "\n".join([*lines, "</svg>", ""])


def summarize(outcomes: list[Outcome]) -> str:
    lines = ["| Algorithm | Applies to | Wins | Median error | Largest error |", "|---|---|---|---|---|"]
    for name in sorted({one.algorithm for outcome in outcomes for one in outcome.candidates}):
        own = ([one.error for one in outcome.candidates if one.algorithm == name] for outcome in outcomes)
        errors = [max(in_layouts) for in_layouts in own if in_layouts]
        wins = sum(outcome.fastest().algorithm == name for outcome in outcomes)
        lines.append(f"| `{name}` | {len(errors)} | {wins} | {median(errors):.1e} | {max(errors):.1e} |")
    losses = [outcome.default.microseconds / outcome.fastest().microseconds for outcome in outcomes]
    verdict = (
        f"Over {len(losses)} layers, the cost model's pick takes {geometric_mean(losses):.2f}x the winner's "
        f"time in the geometric mean, and {max(losses):.2f}x at worst."
    )
    return "\n".join([*lines, "", verdict])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()

    outcomes = {}
    for panel, (channels, side), kernel in product(_PANELS, _STAGES, _KERNELS):
        if (layer := Layer(panel, channels, side, kernel)).is_worth_timing:
            outcome = outcomes[layer] = tune(layer, BIN_DIR / "graphopt")
            loss = outcome.default.microseconds / outcome.fastest().microseconds
            print(
                f"{panel.title}, {channels} channels, {kernel}x{kernel}: {outcome.fastest().algorithm} wins; "
                f"the default, {outcome.default.algorithm}, takes {loss:.2f}x",
                file=sys.stderr,
            )
    arguments.chart.write_text(draw(outcomes))
    print(summarize(list(outcomes.values())))


if __name__ == "__main__":
    main()
