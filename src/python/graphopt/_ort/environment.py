"""ONNX Runtime's functions on the process as a whole."""

import logging
from typing import Any

from graphopt import _core

VERSION = "1.32.0"
"""The release of ONNX Runtime whose API this follows."""

_LOG_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"graphopt {_core.version()}, in the place of ONNX Runtime {VERSION}"


def set_default_logger_severity(severity: int) -> None:
    logging.getLogger("graphopt").setLevel(_LOG_LEVELS[severity])


def set_default_logger_verbosity(verbosity: int) -> None:
    """graphopt has no verbose messages."""


def disable_telemetry_events() -> None:
    """graphopt has no telemetry."""


enable_telemetry_events = disable_telemetry_events


def preload_dlls(*_arguments: Any, **_keywords: Any) -> None:
    """graphopt finds NVIDIA's wheels when a CUDA session starts."""


def get_ep_devices() -> list[Any]:
    """Providers are chosen by their names."""
    return []
