"""Where things are in an unpacked bundle. It mirrors the checkout, so the scripts need no change."""

from pathlib import Path

from catalog import EXPORT_DIR, MODELS, ROOT, Export, Model

TREE = ROOT / "install"
GRAPHS_DIR = ROOT / "models" / "graphs"
REVISION_FILE = ROOT / "REVISION"

GPU_TESTS = "gpu_tests"
CUDA_TESTS = "cuda_gpu_tests"

# Its maker's package is not on the GPU machine.
CARRIED_MODEL = MODELS["yolov8n"]


def program(name: str) -> Path:
    return TREE / "bin" / name


def export_of(model: Model) -> Export:
    return Export(model, "torchscript")


def file_of(name: str) -> Path:
    """Of a model or of its int8 form."""
    return EXPORT_DIR / f"{name}.torchscript.onnx"


def script_of(model: Model) -> Path:
    """The same network as TorchScript."""
    return EXPORT_DIR / f"{model.name}.pt"
