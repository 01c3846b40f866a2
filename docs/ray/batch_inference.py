"""Runs a model on each row of an .npy file with Ray Data, and writes its first output in the same order."""

import argparse
from pathlib import Path
from typing import Any

import local_cluster  # isort: split

import numpy as np
import ray

import graphopt

Batch = dict[str, np.typing.NDArray[Any]]


class Predictor:
    def __init__(self, model: bytes, threads: int) -> None:
        # Ray counts CPUs but does not fence them, so the session must be told its share.
        self.session = graphopt.Session(model, threads=threads)

    def __call__(self, batch: Batch) -> Batch:
        outputs = self.session.run({self.session.inputs[0].name: batch["input"]})
        return {"row": batch["row"], "output": outputs[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="its first dimension must be free")
    parser.add_argument("inputs", type=Path)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="for each worker")
    parser.add_argument("--batch-size", type=int, default=8)
    arguments = parser.parse_args()
    local_cluster.start(arguments.workers * arguments.threads + 1)

    inputs = np.load(arguments.inputs)
    rows = [{"row": row, "input": item} for row, item in enumerate(inputs)]
    results = ray.data.from_items(rows).map_batches(
        Predictor,
        fn_constructor_args=(arguments.model.read_bytes(), arguments.threads),
        batch_size=arguments.batch_size,
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        num_cpus=arguments.threads,
        # A worker that dies is started again, and its batches are repeated.
        max_restarts=-1,
        max_task_retries=-1,
    )
    done = sorted(results.take_all(), key=lambda result: result["row"])
    np.save(arguments.outputs, np.stack([result["output"] for result in done]))


if __name__ == "__main__":
    main()
