"""Serves a model with Ray Serve: POST one item as .npy, and get its first output back the same way."""

import argparse
import asyncio
import io
import signal
from pathlib import Path
from typing import Any

import local_cluster  # isort: split

import numpy as np
import ray
from ray import serve
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

import graphopt

Array = np.typing.NDArray[Any]

LARGEST_BATCH = 8
ATTEMPTS = 3


@serve.deployment(max_ongoing_requests=2 * LARGEST_BATCH, health_check_period_s=1)
class Predictor:
    def __init__(self, model: bytes, threads: int) -> None:
        self.session = graphopt.Session(model, threads=threads)

    @serve.batch(max_batch_size=LARGEST_BATCH, batch_wait_timeout_s=0.005)
    async def predict(self, items: list[Array]) -> list[Array | graphopt.Error]:
        # A run releases the GIL, so the next batch gathers meanwhile.
        return await asyncio.to_thread(self.answer, items)

    def answer(self, items: list[Array]) -> list[Array | graphopt.Error]:
        """One wrong item must not fail those that share its batch."""
        try:
            if len({(item.dtype, item.shape) for item in items}) == 1:
                return list(self.session.run({self.session.inputs[0].name: np.stack(items)})[0])
        except graphopt.Error as error:
            if len(items) == 1:
                return [error]
        return [self.answer([item])[0] for item in items]


@serve.deployment(max_ongoing_requests=256, ray_actor_options={"num_cpus": 0})
class Gateway:
    def __init__(self, predictor: Any) -> None:
        self.predictor = predictor

    async def __call__(self, request: Request) -> Response:
        try:
            item = np.lib.format.read_array(io.BytesIO(await request.body()))
        except ValueError as error:
            return PlainTextResponse(f"the body is no .npy file: {error}", 400)
        for _ in range(ATTEMPTS):
            try:
                return self.respond(await self.predictor.predict.remote(item))
            except ray.exceptions.RayActorError:
                continue  # Serve replaces a dead replica, but does not repeat what it was working on.
        return PlainTextResponse("the workers keep dying", 503)

    @staticmethod
    def respond(result: Array | graphopt.Error) -> Response:
        if isinstance(result, graphopt.Error):
            return PlainTextResponse(str(result), 400 if result.code == "invalid input" else 500)
        body = io.BytesIO()
        np.save(body, result)
        return Response(body.getvalue(), media_type="application/octet-stream")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="its first dimension must be free")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="for each worker")
    arguments = parser.parse_args()
    local_cluster.start(arguments.workers * arguments.threads, serves=True)

    serve.start(http_options={"host": "127.0.0.1", "port": arguments.port})
    replicas = Predictor.options(  # type: ignore[attr-defined]
        num_replicas=arguments.workers, ray_actor_options={"num_cpus": arguments.threads}
    )
    predictor = replicas.bind(arguments.model.read_bytes(), arguments.threads)
    serve.run(Gateway.bind(predictor))  # type: ignore[attr-defined]
    print(f"Listening on http://127.0.0.1:{arguments.port}", flush=True)
    while True:
        signal.pause()


if __name__ == "__main__":
    main()
