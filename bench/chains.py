"""How the load time grows with the graph: chains of 10,000 and 100,000 nodes, each in a new process."""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import onnx.parser

import contestants
from effort import Effort
from worker_process import start_worker
from workloads import save_feed

_LENGTHS = (10_000, 100_000)
_OPS = ("Add", "Relu", "Identity", "Mul", "Softmax")


def write_chain(nodes: int, path: Path) -> Path:
    """Each sum and product has a constant of its own, and some links can be fused or dropped."""
    lines = ['<ir_version: 10, opset_import: ["": 21]> chain (float[2,8] v0) => (float[2,8] y) {']
    for index in range(nodes):
        op, operands = _OPS[index % len(_OPS)], f"v{index}"
        if op in ("Add", "Mul"):
            lines.append(f"c{index} = Constant<value_float={index}.5>()")
            operands += f", c{index}"
        lines.append(f"v{index + 1} = {op}({operands})")
    onnx.save(onnx.parser.parse_model("\n".join([*lines, f"y = Neg(v{nodes}) }}"])), path)
    return path


def measure(bin_dir: Path, effort: Effort) -> str:
    ours = contestants.graphopt(bin_dir, [])
    with tempfile.TemporaryDirectory() as folder:
        feed = save_feed([np.zeros((2, 8), dtype=np.float32)], Path(folder) / "feed")
        short, long = (write_chain(nodes, Path(folder) / f"{nodes}.onnx") for nodes in _LENGTHS)

        def load_ms(path: Path) -> float:
            with start_worker(ours.name, ours.command(path, feed, 1)) as worker:
                return worker.load()[0]

        pairs = [(load_ms(short), load_ms(long)) for _ in range(effort.chain_rounds)]
    short_ms, long_ms = map(median, zip(*pairs, strict=True))
    ratio = median(second / first for first, second in pairs)
    return (
        f"A chain of {_LENGTHS[0]:,} nodes loads in {short_ms:.0f} ms, and one of {_LENGTHS[1]:,} in "
        f"{long_ms:.0f} ms. The median ratio over {effort.chain_rounds} rounds is {ratio:.1f}."
    )
