"""ONNX Runtime's settings as graphopt's. One that decides a result or wants a file is obeyed or refused."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from graphopt import _ort_probe
from graphopt._core import PassSet, SessionOptions
from graphopt._errors import Error
from graphopt._session import Model

_REFUSED = {
    "optimized_model_filepath": "`graphopt optimize` writes such a file",
    "enable_profiling": "use Session.profile() or `graphopt profile`",
}

# These tune ONNX Runtime's own machinery. Here are their defaults.
_HINTS = {
    "enable_cpu_mem_arena": True,
    "enable_mem_pattern": True,
    "enable_mem_reuse": True,
    "execution_mode": 0,
    "execution_order": 0,
    "inter_op_num_threads": 0,
    "use_per_session_threads": True,
}
_NO_OPTIMIZATIONS, _ALL_OPTIMIZATIONS = 0, 99


def _warn_of_hints(names: list[str]) -> None:
    if names:
        warnings.warn(
            f"graphopt has no counterpart of {', '.join(names)}; results are the same", stacklevel=4
        )


def disable(passes: PassSet, names: Iterable[str]) -> None:
    for name in names:
        try:
            passes.disable(name)
        except Error as error:  # ONNX Runtime passes over a name that it does not know.
            warnings.warn(f"nothing is disabled: {error}", stacklevel=3)


def _entry(given: Any, key: str) -> str:
    try:
        return str(given.get_session_config_entry(key))
    except (AttributeError, RuntimeError):
        return ""


def _read_entries(given: Any, options: SessionOptions) -> None:
    if _entry(given, "session.disable_cpu_ep_fallback") == "1":
        raise Error("session.disable_cpu_ep_fallback: graphopt leaves some nodes to the CPU", "unsupported")
    if folder := _entry(given, "session.model_external_initializers_file_folder_path"):
        options.data_folder = folder
    if _entry(given, "optimization.enable_gelu_approximation") == "1":
        options.passes.enable("GeluApproximation")
    disabled = _entry(given, "optimization.disable_specified_optimizers").replace(";", ",")
    disable(options.passes, filter(None, disabled.split(",")))


def session_options(given: Any, model: Model) -> SessionOptions:
    """`given` is graphopt's, ONNX Runtime's or None."""
    if isinstance(given, SessionOptions):
        return given.copy()
    options = SessionOptions()
    if given is None:
        return options
    with _ort_probe.lock:
        for name, advice in _REFUSED.items():
            if getattr(given, name, None):
                raise Error(f"graphopt has no {name}; {advice}", "unsupported")
        if hasattr(given, "has_providers") and given.has_providers():
            raise Error("graphopt cannot read providers from the options; pass `providers`", "unsupported")
        options.threads = given.intra_op_num_threads
        level = int(given.graph_optimization_level)
        if level == _NO_OPTIMIZATIONS:
            options.passes = PassSet.none()
        _read_entries(given, options)
        hints = [name for name, usual in _HINTS.items() if int(getattr(given, name, usual)) != usual]
        if hasattr(given, "add_initializer"):
            options.initializers, options.free_dimensions = _ort_probe.hidden_options(given, model)
    if level not in (_NO_OPTIMIZATIONS, _ALL_OPTIMIZATIONS):
        hints.append("a graph_optimization_level between none and all")
    _warn_of_hints(hints)
    return options


def apply_provider_settings(settings: Mapping[str, Any], options: SessionOptions) -> None:
    """All but `device_id`, which is part of the backend's name."""
    if "use_tf32" in settings:
        options.precision = "tf32" if str(settings["use_tf32"]).lower() in ("1", "true") else "float32"
    _warn_of_hints([name for name in settings if name not in ("device_id", "use_tf32")])
