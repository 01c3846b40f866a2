"""Generating text with SmolLM2: ONNX Runtime, graphopt through the same calls, and graphopt with a state."""

import importlib
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import decoders
from effort import Effort
from tables import markdown_table
from telemetry import import_without_telemetry

_FORMS = {
    "plain": "plain float32",
    "int8": "dynamic int8",
    "qdq4": "4-bit QDQ",
    "genai-fp32": "genai float32",
    "genai-int4": "genai int4",
}
_ENGINES = ("onnxruntime", "by hand", "state")
_PROMPT, _GENERATED, _TURN = 128, 200, 20
_SETTLING_SECONDS = 0.05


def _resident_megabytes(field: str) -> float:
    found = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[0]) * 1024 / 1e6


class _Worker:
    """The engine of this process."""

    decoder: decoders.ByHand | decoders.WithState
    baseline: float

    @classmethod
    def load(cls, engine: str, path: Path, threads: int) -> None:
        is_peer = engine == _ENGINES[0]
        runtime = import_without_telemetry(engine) if is_peer else importlib.import_module("graphopt")
        cls.baseline = _resident_megabytes("VmRSS")
        if engine == "state":
            cls.decoder = decoders.WithState(runtime.Session(path, threads=threads))
            return
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        cls.decoder = decoders.ByHand(runtime.InferenceSession(path, options))

    @classmethod
    def time(cls, steps: list[decoders.Tokens], starts_anew: bool = False) -> float:
        if starts_anew:
            cls.decoder.reset()
        start = time.perf_counter()
        for tokens in steps:
            cls.decoder.step(tokens)
        seconds = time.perf_counter() - start
        time.sleep(_SETTLING_SECONDS)  # Its threads would spin in the next one's turn.
        return seconds

    @classmethod
    def peak_megabytes(cls) -> float:
        return _resident_megabytes("VmHWM") - cls.baseline


def race(form: str, threads: int, prompts: int) -> list[str]:
    path = decoders.obtain(form)
    text = np.random.default_rng(1).integers(100, 40000, _PROMPT + _GENERATED)
    with ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        workers = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in _ENGINES]
        for worker, engine in zip(workers, _ENGINES, strict=True):
            worker.submit(_Worker.load, engine, path, threads).result()

        def in_turns(steps: list[decoders.Tokens], starts_anew: bool = False) -> list[float]:
            return [worker.submit(_Worker.time, steps, starts_anew).result() for worker in workers]

        in_turns([text[:2]])
        prompt = np.median([in_turns([text[:_PROMPT]], True) for _ in range(prompts)], axis=0)
        in_turns([text[:8], text[8:9]], True)
        turns = np.split(text[_PROMPT:, np.newaxis], _GENERATED // _TURN)
        rates = _GENERATED / np.sum([in_turns(list(turn)) for turn in turns], axis=0)
        peaks = [worker.submit(_Worker.peak_megabytes).result() for worker in workers]
    return [
        _FORMS[form],
        str(threads),
        f"{rates[0]:.0f}",
        *(f"{rate:.0f} ({rate / rates[0]:.2f})" for rate in rates[1:]),
        f"{_PROMPT / prompt[2]:.0f} ({prompt[0] / prompt[2]:.2f})",
        " / ".join(f"{peak:.0f}" for peak in peaks),
    ]


def measure(_bin_dir: Path, effort: Effort) -> str:
    """graphopt is called through its Python package here, as the peer is."""
    rows = [race(form, threads, effort.stream_rounds + 1) for form in _FORMS for threads in (1, 2)]
    titles = ["Form", "Threads", "ONNX Runtime", "By hand", "With a state", "Prompt", "Peak MB"]
    return markdown_table(titles, rows)
