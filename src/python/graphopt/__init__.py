"""A graph-optimizing inference compiler for ONNX models."""

import atexit
import logging

from graphopt import _core
from graphopt._core import (
    Inspection,
    ModelMetadata,
    PassInfo,
    PassSet,
    SessionOptions,
    StepReport,
    TensorInfo,
    available_backends,
    available_passes,
)
from graphopt._device_tensor import DeviceTensor
from graphopt._errors import Error
from graphopt._inference_session import InferenceSession, NodeArg, get_available_providers
from graphopt._session import Session
from graphopt._state import State

__all__ = [
    "DeviceTensor",
    "Error",
    "InferenceSession",
    "Inspection",
    "ModelMetadata",
    "NodeArg",
    "PassInfo",
    "PassSet",
    "Session",
    "SessionOptions",
    "State",
    "StepReport",
    "TensorInfo",
    "available_backends",
    "available_passes",
    "get_available_providers",
]
__version__ = _core.version()

# A load's warnings come through `warnings` as well, so this logger waits until the program sets up logging.
logging.getLogger(__name__).addHandler(logging.NullHandler())
_core.forward_log(True)
atexit.register(_core.forward_log, False)
