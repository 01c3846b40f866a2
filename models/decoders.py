"""SmolLM2 in the forms in which people download language models."""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from catalog import EXPORT_DIR
from hub import fetch
from published import SMOLLM2, UnavailableError
from telemetry import import_without_telemetry

Tokens = NDArray[np.int64]
Logits = NDArray[np.float32]

_CHECKPOINT = ("config.json", "generation_config.json", "model.safetensors")
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json")


def checkpoint_folder() -> Path:
    paths = [fetch(SMOLLM2.weights, name) for name in (*_CHECKPOINT, *_TOKENIZER)]
    if paths[0] is None or None in paths:
        raise UnavailableError(f"{SMOLLM2.weights} cannot be fetched")
    return paths[0].parent


def _quantize_dynamically(path: Path) -> None:
    import_without_telemetry("onnxruntime.quantization").quantize_dynamic(onnx.load(SMOLLM2.obtain()), path)


def _quantize_in_blocks(path: Path, form: str) -> None:
    tools = import_without_telemetry("onnxruntime.quantization")
    blocks = import_without_telemetry("onnxruntime.quantization.matmul_nbits_quantizer")
    quantizer = blocks.MatMulNBitsQuantizer(
        onnx.load(SMOLLM2.obtain()),
        block_size=32,
        is_symmetric=True,
        quant_format=tools.QuantFormat[form],
        op_types_to_quantize=("MatMul",) if form == "QDQ" else ("MatMul", "Gather"),
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def _build_with_genai(path: Path, precision: str) -> None:
    import_without_telemetry("onnxruntime")  # The builder inherits the switches.
    start = "import onnx, runpy; runpy.run_module('onnxruntime_genai.models.builder', run_name='__main__')"
    source = ["-m", SMOLLM2.weights, "-i", str(checkpoint_folder()), "-c", str(path.parent / "cache")]
    target = ["-o", str(path.parent), "-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"]
    subprocess.run([sys.executable, "-c", start, *source, *target], stdout=sys.stderr, check=True)


_WRITERS: dict[str, Callable[[Path], None]] = {
    "int8": _quantize_dynamically,
    "qdq4": partial(_quantize_in_blocks, form="QDQ"),
    "nbits4": partial(_quantize_in_blocks, form="QOperator"),
    "genai-fp32": partial(_build_with_genai, precision="fp32"),
    "genai-int4": partial(_build_with_genai, precision="int4"),
}
FORMS = ("plain", *_WRITERS)


def obtain(form: str) -> Path:
    if form == "plain":
        return SMOLLM2.obtain()
    folder = EXPORT_DIR / f"{SMOLLM2.name}-{form}"
    if not folder.exists():
        unfinished = folder.with_suffix(".part")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        _WRITERS[form](unfinished / "model.onnx")
        unfinished.rename(folder)
    return folder / "model.onnx"


def encode(text: str) -> Tokens:
    tokenizer = import_without_telemetry("tokenizers").Tokenizer.from_file(
        str(checkpoint_folder() / _TOKENIZER[0])
    )
    return np.array(tokenizer.encode(text).ids, np.int64)


def _feed(tokens: Tokens, past: int) -> dict[str, Tokens]:
    return {"input_ids": tokens[np.newaxis], "attention_mask": np.ones((1, past + len(tokens)), np.int64)}


class ByHand:
    """Drives an InferenceSession of either runtime, and passes each present back as the past."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._pasts = [info.name for info in session.get_inputs() if info.name.startswith("past")]
        presents = ("present." + name.partition(".")[2] for name in self._pasts)
        self._outputs = ["logits", *presents]
        self.reset()

    def reset(self) -> None:
        self._cache = SMOLLM2.feed(1, 1, 0)[2:]

    def step(self, tokens: Tokens) -> Logits:
        feed = _feed(tokens, self._cache[0].shape[2]) | dict(zip(self._pasts, self._cache, strict=True))
        logits, *self._cache = self._session.run(self._outputs, feed)
        return np.asarray(logits[0])


class WithState:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._state = session.make_state()

    def reset(self) -> None:
        self._state.reset()

    def step(self, tokens: Tokens) -> Logits:
        return np.asarray(self._session.run(_feed(tokens, self._state.length), state=self._state)[0][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="+", choices=FORMS)
    for form in parser.parse_args().forms:
        print(obtain(form))


if __name__ == "__main__":
    main()
