"""Popular packages that run on ONNX Runtime, each unedited and with its default settings."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catalog import EXPORTS, export_missing
from hub import fetch
from photos import find
from published import PUBLISHED, UnavailableError
from telemetry import import_without_telemetry

Job = Callable[[], list[Any]]

_SENTENCE = "The quick brown fox jumps over the lazy dog, and then it runs back into the forest."
_TOKENIZER_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


def _fetched(repository: str, name: str) -> Path:
    if path := fetch(repository, name):
        return path
    raise UnavailableError(f"{repository} cannot be fetched")


def _rapidocr(_scratch: Path) -> Job:
    engine = import_without_telemetry("rapidocr").RapidOCR()

    def read() -> list[Any]:
        page = engine(str(find("skimage/data/page.png")))
        return [page.txts, page.boxes, page.scores]

    return read


def _fastembed(scratch: Path) -> Job:
    source = PUBLISHED["minilm"]
    (scratch / "model.onnx").symlink_to(source.obtain())
    for name in _TOKENIZER_FILES:
        (scratch / name).symlink_to(_fetched(source.weights, name))
    model = import_without_telemetry("fastembed").TextEmbedding(
        "sentence-transformers/all-MiniLM-L6-v2", cache_dir=str(scratch), specific_model_path=str(scratch)
    )
    words = 3 * _SENTENCE.split()
    return lambda: [list(model.embed([" ".join(words[:count]) for count in range(8, 40)]))]


def _voice_detector(_scratch: Path) -> Job:
    vad = import_without_telemetry("faster_whisper.vad")
    seconds = np.arange(30 * 16000) / 16000
    pitch = 2 * np.pi * (120 * seconds + 3 * np.sin(9 * seconds))
    vowel = sum(
        np.sin(k * pitch) * np.exp(-(((k - 5 - 3 * np.sin(14 * seconds)) / 3) ** 2)) for k in range(1, 20)
    )
    audio = np.float32(0.1) * np.asarray(vowel * np.sin(11 * seconds) ** 2 * (seconds % 6 < 3), np.float32)
    return lambda: [
        vad.get_vad_model()(audio[: len(audio) // 512 * 512]),
        str(vad.get_speech_timestamps(audio)),
    ]


def _piper(_scratch: Path) -> Job:
    piper, source = import_without_telemetry("piper"), PUBLISHED["piper"]
    voice = piper.PiperVoice.load(source.obtain(), _fetched(source.weights, f"{source.onnx_file}.json"))
    # The one setting that is changed: the model draws its noise without a seed.
    quiet = piper.SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)
    return lambda: [chunk.audio_float_array for chunk in voice.synthesize(_SENTENCE, quiet)]


def _ultralytics(_scratch: Path) -> Job:
    export = next(each for each in EXPORTS if each.model.name == "yolov8n" and not each.is_dynamic)
    export_missing([export])
    model = import_without_telemetry("ultralytics").YOLO(export.path, task="detect")

    def detect() -> list[Any]:
        boxes = model(find("ultralytics/assets/bus.jpg"), verbose=False)[0].boxes[:20]
        return [boxes.xyxy.numpy(), boxes.conf.numpy(), boxes.cls.int().numpy()]

    return detect


PROGRAMS: dict[str, Callable[[Path], Job]] = {
    "RapidOCR": _rapidocr,
    "fastembed": _fastembed,
    "faster-whisper's voice detector": _voice_detector,
    "Piper": _piper,
    "Ultralytics": _ultralytics,
}


def _path_without_onnxruntime(scratch: Path) -> str:
    folders = []
    for folder in filter(Path.is_dir, map(Path, filter(None, sys.path))):
        if any(folder.glob("onnxruntime*")):
            copy = Path(tempfile.mkdtemp(dir=scratch))
            for entry in folder.iterdir():
                if not entry.name.startswith("onnxruntime"):
                    (copy / entry.name).symlink_to(entry)
            folders.append(copy)
        else:
            folders.append(folder)
    return os.pathsep.join(map(str, folders))


def run(name: str, on_graphopt: bool, repeats: int = 1) -> tuple[list[NDArray[Any]], float]:
    """In a process of its own. Returns its results, and its median seconds in InferenceSession.run()."""
    with tempfile.TemporaryDirectory() as folder:
        path, environment = Path(folder) / "results.npz", dict(os.environ)
        launcher = []
        if on_graphopt:
            launcher = ["-S", "-m", "graphopt.as_onnxruntime"]
            environment["PYTHONPATH"] = _path_without_onnxruntime(Path(folder))
        command = [sys.executable, *launcher, __file__, name, str(path), str(repeats)]
        subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
        if not path.exists():
            raise UnavailableError(f"the model of {name} cannot be fetched")
        *results, seconds = np.load(path).values()
    return results, float(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PROGRAMS)
    parser.add_argument("output", type=Path)
    parser.add_argument("repeats", type=int)
    arguments = parser.parse_args()

    session = import_without_telemetry("onnxruntime").InferenceSession
    untimed, seconds = session.run, [0.0]

    def timed(*given: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        outputs = untimed(*given, **keywords)
        seconds[-1] += time.perf_counter() - start
        return outputs

    session.run = timed
    try:
        job = PROGRAMS[arguments.name](arguments.output.parent)
    except UnavailableError:
        return
    results = job()
    for _ in range(arguments.repeats):
        seconds.append(0.0)
        results = job()
    np.savez(arguments.output, *results, np.median(seconds[1:]))


if __name__ == "__main__":
    main()
