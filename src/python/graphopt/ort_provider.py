"""graphopt as an execution provider within ONNX Runtime itself."""

from pathlib import Path
from typing import Any

NAME = "GraphoptExecutionProvider"


def library_path() -> str:
    return str(Path(__file__).parent / "lib" / "libgraphopt_ort_provider.so")


def add_to(session_options: Any, **options: object) -> None:
    """Adds the provider to ONNX Runtime's SessionOptions. The keywords are graphopt's options."""
    import onnxruntime

    def devices() -> list[Any]:
        return [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]

    if not devices():
        onnxruntime.register_execution_provider_library(NAME, library_path())
    # Its threads would otherwise spin on the cores that ours need next.
    session_options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if session_options.intra_op_num_threads:
        options.setdefault("threads", session_options.intra_op_num_threads)
    texts = {
        name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in options.items()
    }
    session_options.add_provider_for_devices(devices(), texts)
