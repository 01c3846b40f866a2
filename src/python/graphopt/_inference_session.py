"""The part of ONNX Runtime's Python API that most programs use, over a graphopt Session."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphopt import _core
from graphopt._core import PassSet, SessionOptions, TensorInfo
from graphopt._errors import Error
from graphopt._session import Model, Session

Provider = str | tuple[str, Mapping[str, Any]]

_BACKENDS = {"CUDAExecutionProvider": "cuda", "CPUExecutionProvider": "cpu"}
_TYPE_NAMES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMeta:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    """Those in this build. Whether one can start shows when it is used."""
    return [provider for provider, backend in _BACKENDS.items() if backend in _core.available_backends()]


def _node_arg(info: TensorInfo) -> NodeArg:
    spelled = f"tensor({_TYPE_NAMES.get(info.type, info.type)})"
    spelled = f"seq({spelled})" if info.is_sequence else spelled
    return NodeArg(info.name, f"optional({spelled})" if info.is_optional else spelled, info.shape or [])


def _options_from(given: Any) -> SessionOptions:
    if isinstance(given, SessionOptions):
        return given.copy()
    options = SessionOptions()
    if given is not None:  # ONNX Runtime's own.
        options.threads = given.intra_op_num_threads
        if int(given.graph_optimization_level) == 0:
            options.passes = PassSet.none()
    return options


def _disable(passes: PassSet, names: Iterable[str]) -> None:
    for name in names:
        try:
            passes.disable(name)
        except Error as error:  # ONNX Runtime passes over a name that it does not know.
            warnings.warn(f"nothing is disabled: {error}", stacklevel=3)


def _backend_of(provider: Provider, settings: Mapping[str, Any]) -> str:
    name, settings = (provider, settings) if isinstance(provider, str) else provider
    if name not in _BACKENDS:
        raise Error(f"graphopt has no {name}; there are {', '.join(_BACKENDS)}", "backend unavailable")
    backend = _BACKENDS[name]
    return backend if backend == "cpu" else f"{backend}:{settings.get('device_id', 0)}"


def _open_on_first(
    model: Model,
    options: SessionOptions,
    providers: Sequence[Provider],
    settings: Sequence[Mapping[str, Any]],
) -> Session:
    try:
        options.backend = _backend_of(providers[0], settings[0] if settings else {})
        return Session(model, options)
    except Error as error:
        if error.code != "backend unavailable" or len(providers) == 1:
            raise
        warnings.warn(f"{error}; the next provider is taken", stacklevel=3)
    return _open_on_first(model, options, providers[1:], settings[1:])


class InferenceSession:
    """Takes the place of `onnxruntime.InferenceSession`. `session` is the graphopt Session behind it."""

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: Any = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        disabled_optimizers: Iterable[str] | None = None,
    ) -> None:
        options = _options_from(sess_options)
        _disable(options.passes, disabled_optimizers or ())
        if providers:
            self.session = _open_on_first(path_or_bytes, options, providers, provider_options or ())
        else:
            self.session = Session(path_or_bytes, options)
        self._backend = options.backend.partition(":")[0]
        self._places = {info.name: place for place, info in enumerate(self.session.outputs)}

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """Every output is computed, whichever are named. Of `run_options`, only `terminate` is read, once."""
        if unknown := [name for name in output_names or () if name not in self._places]:
            raise Error(
                f"the model has no output {unknown[0]!r}; it has {list(self._places)}", "invalid argument"
            )
        if getattr(run_options, "terminate", False):
            raise Error("the run was cancelled", "cancelled")
        outputs = self.session.run(input_feed)
        return [outputs[self._places[name]] for name in output_names] if output_names else outputs

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self.session.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self.session.outputs]

    def get_providers(self) -> list[str]:
        """A GPU leaves some nodes to the CPU, which is thus always among them."""
        return [provider for provider, backend in _BACKENDS.items() if backend in (self._backend, "cpu")]

    def get_modelmeta(self) -> ModelMeta:
        stated = self.session.metadata
        return ModelMeta(
            stated.producer_name,
            stated.graph_name,
            stated.domain,
            stated.description,
            stated.model_version,
            stated.properties,
        )
