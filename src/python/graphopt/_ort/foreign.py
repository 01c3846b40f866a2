"""The option objects of ONNX Runtime itself, for programs that have both."""

from typing import Any

from graphopt import _core
from graphopt._ort import probe, settings
from graphopt._ort.errors import refusal
from graphopt._ort.options import SessionOptions
from graphopt._session import Model

_COPIED = (
    "intra_op_num_threads",
    "graph_optimization_level",
    "optimized_model_filepath",
    "enable_profiling",
    "profile_file_prefix",
    *settings.ACCEPTED_FOR_SESSIONS,
)
_ENTRIES = (*(name for name in settings.OBEYED if "." in name), *settings.REFUSED_ENTRIES)


def _entry(given: Any, key: str) -> str:
    try:
        return str(given.get_session_config_entry(key))
    except (AttributeError, RuntimeError):
        return ""


def session_options(given: Any, model: Model) -> SessionOptions:
    """`given` is graphopt's, ONNX Runtime's or None."""
    if given is None or isinstance(given, SessionOptions):
        return SessionOptions(given)
    options = SessionOptions()
    with probe.lock:
        if hasattr(given, "has_providers") and given.has_providers():
            raise refusal("add_provider", settings.REFUSED_FOR_SESSIONS["add_provider"])
        for name in _COPIED:
            if hasattr(given, name):
                setattr(options, name, getattr(given, name))
        for key in _ENTRIES:  # It cannot list them.
            if value := _entry(given, key):
                options.add_session_config_entry(key, value)
        if hasattr(given, "add_initializer"):
            options.initializers, options.free_dimensions = probe.hidden_options(given, model)
    return options


def cancellation(given: Any, takes_adapters: bool) -> _core.Cancellation:
    """Its `terminate` can be read only once."""
    if takes_adapters and hasattr(given, "add_active_adapter"):
        probe.refuse_adapters(given)
    flag = _core.Cancellation()
    flag.is_set = bool(getattr(given, "terminate", False))
    return flag
