"""Imports packages with their usage reports, update checks and self-installation switched off."""

import importlib
import os
import sys
from types import ModuleType

_SWITCHES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_OFFLINE": "true",
}


def import_without_telemetry(name: str) -> ModuleType:
    """Several packages report the import itself, so a plain import statement would come too early."""
    os.environ.update(_SWITCHES)
    # OpenVINO keeps its opt-out in the user's home folder, but sends nothing if it cannot import this.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module(name)
