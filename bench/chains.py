"""How the load time grows with the graph: chains of 10,000 and 100,000 nodes, each in a new process."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

import numpy as np
import onnx.parser

import contestants
from catalog import BIN_DIR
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="default: %(default)s")
    parser.add_argument("--bin-dir", type=Path, default=BIN_DIR)
    arguments = parser.parse_args()
    ours = contestants.graphopt(arguments.bin_dir, [])
    with tempfile.TemporaryDirectory() as folder:
        feed = save_feed([np.zeros((2, 8), dtype=np.float32)], Path(folder) / "feed")
        short, long = (write_chain(nodes, Path(folder) / f"{nodes}.onnx") for nodes in _LENGTHS)

        def load_ms(path: Path) -> float:
            with start_worker(ours.name, ours.command(path, feed, 1)) as worker:
                return worker.load()[0]

        pairs = [(load_ms(short), load_ms(long)) for _ in range(arguments.rounds)]
    short_ms, long_ms = map(median, zip(*pairs, strict=True))
    print(
        f"Chains of {_LENGTHS[0]} and {_LENGTHS[1]} nodes load in {short_ms:.0f} and {long_ms:.0f} ms, "
        f"ratio {median(second / first for first, second in pairs):.1f}x"
    )


if __name__ == "__main__":
    main()
