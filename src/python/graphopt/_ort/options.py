"""graphopt's options, with the names of ONNX Runtime's."""

import os
import warnings
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from graphopt import _core
from graphopt._errors import Error
from graphopt._ort import settings
from graphopt._ort.enums import GraphOptimizationLevel
from graphopt._ort.errors import refusal

_PRESETS = {0: "none", 1: "basic", 2: "extended", 3: "all", 99: "all"}
_CORE_OPTIONS = [
    name
    for name, member in vars(_core.SessionOptions).items()
    if isinstance(member, property) and name not in ("intra_op_num_threads", "limits", "passes")
]


def disable(passes: _core.PassSet, names: Iterable[str]) -> None:
    for name in names:
        try:
            passes.disable(name)
        except Error as error:  # ONNX Runtime passes over a name that it does not know.
            warnings.warn(f"nothing is disabled: {error}", stacklevel=3)


def _check_entry(key: str, value: str) -> None:
    if key in settings.REFUSED_ENTRIES:
        refused, advice = settings.REFUSED_ENTRIES[key]
        if refused in (None, value):
            raise refusal(f"{key}={value}", advice)
    elif key not in settings.OBEYED and not key.startswith(settings.ACCEPTED_ENTRIES):
        warnings.warn(f"graphopt does not know the entry {key}, which has no effect", stacklevel=3)


def _entry_in(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise Error(f"the options have no entry {key!r}", "invalid argument")
    return entries[key]


@dataclass
class Requests:
    """What only an InferenceSession can carry out."""

    optimized_model_filepath: str = ""
    enable_profiling: bool = False
    sizes_by_denotation: dict[str, int] = field(default_factory=dict)


@dataclass
class _Stated:
    """What is kept to be read back."""

    values: dict[str, Any] = field(default_factory=dict)
    entries: dict[str, str] = field(default_factory=dict)
    level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL


def _kept(name: str, default: Any) -> property:
    def keep(self: Any, value: Any) -> None:
        self._stated.values[name] = type(default)(int(value) if isinstance(default, int) else value)

    return property(lambda self: self._stated.values.get(name, default), keep)


def _requested(name: str, convert: Any) -> property:
    return property(
        lambda self: getattr(self._requests, name),
        lambda self, value: setattr(self._requests, name, convert(value)),
    )


class SessionOptions(_core.SessionOptions):
    """docs/options.md has graphopt's own options, and docs/onnxruntime.md those of ONNX Runtime."""

    __slots__ = ("_requests", "_stated")

    optimized_model_filepath = _requested("optimized_model_filepath", os.fspath)
    enable_profiling = _requested("enable_profiling", bool)
    profile_file_prefix = _kept("profile_file_prefix", "onnxruntime_profile_")

    def __init__(self, other: _core.SessionOptions | None = None, /) -> None:
        super().__init__(*([] if other is None else [other]))
        self._requests: Requests = deepcopy(getattr(other, "_requests", Requests()))
        self._stated: _Stated = deepcopy(getattr(other, "_stated", _Stated()))

    def copy(self) -> "SessionOptions":
        return SessionOptions(self)

    @property
    def graph_optimization_level(self) -> GraphOptimizationLevel:
        return self._stated.level

    @graph_optimization_level.setter
    def graph_optimization_level(self, level: int) -> None:
        self._stated.level = GraphOptimizationLevel(int(level))
        self.passes = _core.PassSet.preset(_PRESETS[self._stated.level])
        for key, value in self._stated.entries.items():
            self._obey(key, value)

    def add_session_config_entry(self, key: str, value: str) -> None:
        _check_entry(key, value)
        self._stated.entries[key] = value
        self._obey(key, value)

    def get_session_config_entry(self, key: str) -> str:
        return _entry_in(self._stated.entries, key)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._requests.sizes_by_denotation[denotation] = size

    def has_providers(self) -> bool:
        return False

    def _obey(self, key: str, value: str) -> None:
        if key == "session.model_external_initializers_file_folder_path":
            self.data_folder = value
        elif key == "optimization.disable_specified_optimizers":
            disable(self.passes, filter(None, value.replace(";", ",").split(",")))
        elif (key, value) == ("optimization.enable_gelu_approximation", "1") and self._stated.level > 1:
            self.passes.enable("GeluApproximation")
        elif (key, value) == ("session.disable_quant_qdq", "1"):
            self.passes.disable("QdqFusion")

    def __reduce__(self) -> tuple[Any, ...]:
        usual = _core.SessionOptions()
        changed = {
            name: _plain(getattr(self, name))
            for name in _CORE_OPTIONS
            if name == "initializers" or getattr(self, name) != getattr(usual, name)
        }
        passes = self.passes.names()
        return _restored, (
            changed,
            None if passes == usual.passes.names() else passes,
            self._requests,
            self._stated,
        )


def _plain(value: Any) -> Any:
    if hasattr(value, "items"):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _restored(
    values: dict[str, Any], passes: list[str] | None, requests: Requests, stated: _Stated
) -> SessionOptions:
    options = SessionOptions()
    for name, value in values.items():
        setattr(options, name, value)
    if passes is not None:
        options.passes = _core.PassSet.none()
        for name in passes:
            options.passes.enable(name)
    options._requests, options._stated = requests, stated
    return options


class RunOptions:
    __slots__ = ("_cancellation", "_stated")

    def __init__(self) -> None:
        self._cancellation = _core.Cancellation()
        self._stated = _Stated()

    @property
    def terminate(self) -> bool:
        return self._cancellation.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._cancellation.is_set = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        _check_entry(key, value)
        self._stated.entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry_in(self._stated.entries, key)


for _class, _accepted, _refused in (
    (SessionOptions, settings.ACCEPTED_FOR_SESSIONS, settings.REFUSED_FOR_SESSIONS),
    (RunOptions, settings.ACCEPTED_FOR_RUNS, settings.REFUSED_FOR_RUNS),
):
    for _name, _default in _accepted.items():
        setattr(_class, _name, _kept(_name, _default))
    for _name, _advice in _refused.items():
        setattr(_class, _name, settings.refuser(_name, _advice))
