"""The part of ONNX Runtime's Python API that most programs use, over a graphopt Session."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphopt import _core, _ort_options, _ort_probe
from graphopt._core import SessionOptions, TensorInfo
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


def _with_provider(
    options: SessionOptions, provider: Provider, settings: Mapping[str, Any]
) -> SessionOptions:
    name, settings = (
        (provider, settings) if isinstance(provider, str) else (provider[0], {**settings, **provider[1]})
    )
    if name not in _BACKENDS:
        raise Error(f"graphopt has no {name}; there are {', '.join(_BACKENDS)}", "backend unavailable")
    backend = _BACKENDS[name]
    if options.backend.partition(":")[0] not in ("cpu", backend):
        raise Error(f"the options ask for the backend {options.backend}, not for {name}", "invalid argument")
    options = options.copy()
    if backend != "cpu" and "device_id" in settings:
        options.backend = f"{backend}:{settings['device_id']}"
    elif options.backend == "cpu":
        options.backend = backend
    _ort_options.apply_provider_settings(settings, options)
    return options


def _open_on_first(
    model: Model,
    options: SessionOptions,
    providers: Sequence[Provider],
    settings: Sequence[Mapping[str, Any]],
) -> Session:
    try:
        return Session(model, _with_provider(options, providers[0], settings[0] if settings else {}))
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
        if provider_options and len(provider_options) != len(providers or ()):
            raise Error("provider_options needs one entry for each of the providers", "invalid argument")
        options = _ort_options.session_options(sess_options, path_or_bytes)
        _ort_options.disable(options.passes, disabled_optimizers or ())
        if providers:
            self.session = _open_on_first(path_or_bytes, options, providers, provider_options or ())
        else:
            self.session = Session(path_or_bytes, options)
        self._backend = self.session.options.backend.partition(":")[0]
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
        if self.session.overridable_inputs and hasattr(run_options, "add_active_adapter"):
            _ort_probe.refuse_adapters(run_options)
        outputs = self.session.run(input_feed)
        return [outputs[self._places[name]] for name in output_names] if output_names else outputs

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self.session.inputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self.session.overridable_inputs]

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
