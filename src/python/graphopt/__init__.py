"""A graph-optimizing inference compiler for ONNX models."""

import atexit
import logging

from graphopt import _core
from graphopt._core import (
    Inspection,
    ModelMetadata,
    PassInfo,
    PassSet,
    StepReport,
    TensorInfo,
    available_backends,
    available_passes,
)
from graphopt._device_tensor import DeviceTensor
from graphopt._errors import Error
from graphopt._ort.enums import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtAllocatorType,
    OrtMemType,
)
from graphopt._ort.environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_ep_devices,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from graphopt._ort.options import RunOptions, SessionOptions
from graphopt._ort.providers import get_all_providers, get_available_providers, get_device
from graphopt._ort.replacement import replace_onnxruntime
from graphopt._ort.session import InferenceSession, NodeArg
from graphopt._ort.values import IOBinding, OrtValue
from graphopt._session import Session
from graphopt._state import State

__all__ = [
    "DeviceTensor",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "Inspection",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtMemType",
    "OrtValue",
    "PassInfo",
    "PassSet",
    "RunOptions",
    "Session",
    "SessionOptions",
    "State",
    "StepReport",
    "TensorInfo",
    "available_backends",
    "available_passes",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "preload_dlls",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
__version__ = _core.version()

# A load's warnings come through `warnings` as well, so this logger waits until the program sets up logging.
logging.getLogger(__name__).addHandler(logging.NullHandler())
_core.forward_log(True)
atexit.register(_core.forward_log, False)
