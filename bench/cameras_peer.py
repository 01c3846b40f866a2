"""ONNX Runtime's side of cameras.py. Its runs release the GIL, so Python's threads do run side by side."""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

from catalog import MODELS, Export
from peers import OnnxRuntime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spinning", choices=["on", "off"])
    parser.add_argument("period_ms", type=float, help="0 prints the shortest that it can hold")
    parser.add_argument("frames", type=int)
    parser.add_argument("models", nargs="+", choices=MODELS)
    arguments = parser.parse_args()

    engine = OnnxRuntime(spins=arguments.spinning == "on")
    runs = []
    for model in (MODELS[name] for name in arguments.models):
        run = engine.load(Export(model, "torchscript").path, len(os.sched_getaffinity(0)))
        runs.append(partial(run, [np.random.default_rng(1).random(model.input_shape(), np.float32)]))
        for _ in range(3):
            runs[-1]()

    period = arguments.period_ms / 1000
    start = time.monotonic() + period

    def film(camera: int) -> list[float]:
        latencies = []
        for frame in range(arguments.frames):
            due = start + frame * period
            time.sleep(max(due - time.monotonic(), 0))
            runs[camera]()
            latencies.append(1000 * (time.monotonic() - due))
        return latencies

    with ThreadPoolExecutor(len(runs)) as pool:

        def one_frame_each() -> float:
            begin = time.monotonic()
            list(pool.map(lambda run: run(), runs))
            return 1000 * (time.monotonic() - begin)

        if period == 0:
            print(median(one_frame_each() for _ in range(arguments.frames)))
            return
        for latencies in pool.map(film, range(len(runs))):
            print(*latencies)


if __name__ == "__main__":
    main()
