"""InferenceSession."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from graphopt import _core
from graphopt._errors import Error
from graphopt._ort import errors, foreign, probe
from graphopt._ort.options import Requests, RunOptions, SessionOptions, disable
from graphopt._ort.profiler import Profiler
from graphopt._ort.providers import Provider, choices_of, open_on_first, providers_of
from graphopt._ort.values import IOBinding, OrtValue, type_name, unwrapped
from graphopt._session import Model

Dimension = int | str | None
Names = Sequence[str] | None

# What a pickle leaves out.
_MADE_AT_THE_LOAD = ("session", "_runner", "_places", "_profiler", "_worker")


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
    graph_description: str


def _node_arg(info: _core.TensorInfo, declared: list[Dimension] | None = None) -> NodeArg:
    spelled = f"tensor({type_name(info.onnx_type)})"
    spelled = f"map({type_name(info.onnx_key_type)},{spelled})" if info.onnx_key_type else spelled
    spelled = f"seq({spelled})" if info.is_sequence else spelled
    shape = declared if info.shape is None else info.shape
    if shape and declared and len(shape) == len(declared):
        shape = [
            own if isinstance(own, int) or hint is None else hint
            for own, hint in zip(shape, declared, strict=True)
        ]
    return NodeArg(info.name, f"optional({spelled})" if info.is_optional else spelled, shape or [])


def _pin_dimensions(model: Model, options: SessionOptions, by_denotation: Mapping[str, int]) -> None:
    free = probe.free_dimensions(model) if by_denotation or options.free_dimensions else None
    if free is None:
        return
    sizes = {name: options.free_dimensions[name] for name, _ in free if name in options.free_dimensions}
    for name, denotation in free:
        for wanted, size in by_denotation.items():
            if wanted.lower() != denotation.lower():
                continue
            if not name:
                raise Error(f"the dimension {denotation} has no name, and so cannot be pinned", "unsupported")
            sizes[name] = size
    options.free_dimensions = sizes


def _write_optimized(model: Model, path: str, options: SessionOptions) -> None:
    if path.endswith(".ort"):
        raise errors.refusal(".ort format", "`graphopt compile` writes a compiled file")
    if isinstance(model, str | os.PathLike):
        return _core.optimize_model(model, path, options)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.onnx").write_bytes(model)
        return _core.optimize_model(Path(folder, "model.onnx"), path, options)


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
        enable_fallback: int = 1,
        read_config_from_model: int = 0,
    ) -> None:
        if int(read_config_from_model):
            raise errors.refusal("read_config_from_model", "pass the options to the session")
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path: Any = os.fspath(path_or_bytes) if is_path else None
        self._model_bytes: Any = None if is_path else path_or_bytes
        self._enable_fallback = bool(int(enable_fallback))
        try:
            self._sess_options = foreign.session_options(sess_options, path_or_bytes)
            disable(self._sess_options.passes, disabled_optimizers or ())
            self._choices = choices_of(providers, provider_options)
            self._load()
        except Error as error:
            raise errors.translated(error) from None

    def _load(self) -> None:
        model = self._model_bytes if self._model_path is None else self._model_path
        options = self._sess_options.copy()
        requests, options._requests = options._requests, Requests()
        _pin_dimensions(model, options, requests.sizes_by_denotation)
        # A subclass may take the public name for itself.
        self.session = self._runner = open_on_first(model, options, self._choices, self._enable_fallback)
        self._places = {info.name: place for place, info in enumerate(self._runner.outputs)}
        if requests.optimized_model_filepath:
            _write_optimized(model, requests.optimized_model_filepath, options)
        self._profiler = Profiler(options.profile_file_prefix) if requests.enable_profiling else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _MADE_AT_THE_LOAD}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._load()

    def run(self, output_names: Names, input_feed: Mapping[str, Any], run_options: Any = None) -> list[Any]:
        """Every output is computed, whichever are named."""
        if output_names and (unknown := [name for name in output_names if name not in self._places]):
            message = f"the model has no output {unknown[0]!r}; it has {list(self._places)}"
            raise errors.InvalidArgument(message, "invalid argument")
        cancel = None if run_options is None else self._cancellation(run_options)
        try:
            outputs = None if self._profiler else self._runner._run_usual(input_feed, None, cancel)
            if outputs is None:
                outputs = self._run_any(
                    {name: unwrapped(value) for name, value in input_feed.items()}, cancel
                )
        except Error as error:
            required = (info.name for info in self._runner.inputs if not info.is_optional)
            if any(name not in input_feed for name in required):
                raise errors.MissingInputsError(str(error), error.code) from None
            raise errors.translated(error) from None
        return [outputs[self._places[name]] for name in output_names] if output_names else outputs

    def _cancellation(self, run_options: Any) -> _core.Cancellation:
        if isinstance(run_options, RunOptions):
            return run_options._cancellation
        return foreign.cancellation(run_options, bool(self._runner.overridable_inputs))

    def _run_any(self, feed: dict[str, Any], cancel: _core.Cancellation | None) -> list[Any]:
        if (profiler := self._profiler) is None:
            return self._runner.run(feed, _cancel=cancel)
        start = profiler.now()
        outputs = self._runner.run(feed, _cancel=cancel)
        profiler.add("Session", "model_run", start, profiler.now() - start)
        if not self._runner._containers:
            profiler.add_steps(self._runner.profile(feed, 1), start, self.get_providers()[0])
        return outputs

    def run_with_ort_values(
        self, output_names: Names, input_dict_ort_values: Mapping[str, OrtValue], run_options: Any = None
    ) -> list[OrtValue]:
        return [
            OrtValue(output)
            for output in InferenceSession.run(self, output_names, input_dict_ort_values, run_options)
        ]

    @cached_property
    def _worker(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1, "graphopt")

    def run_async(
        self,
        output_names: Names,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Another thread calls callback(results, user_data, message). The message is empty on success."""

        def run_and_call(feed: dict[str, Any]) -> None:
            try:
                results, message = InferenceSession.run(self, output_names, feed, run_options), ""
            except Error as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        # A future's callback logs what it raises, where the future itself would keep it.
        self._worker.submit(run_and_call, dict(input_feed)).add_done_callback(lambda future: future.result())

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        start = self._profiler.now() if self._profiler else 0
        try:
            iobinding._run(None if run_options is None else self._cancellation(run_options))
        except Error as error:
            raise errors.translated(error) from None
        if self._profiler:
            self._profiler.add("Session", "model_run", start, self._profiler.now() - start)

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self._runner.inputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_node_arg(info) for info in self._runner.overridable_inputs]

    def get_outputs(self) -> list[NodeArg]:
        declared = self._runner.metadata.output_shapes
        return [_node_arg(info, declared.get(info.name)) for info in self._runner.outputs]

    def get_modelmeta(self) -> ModelMeta:
        stated = self._runner.metadata
        return ModelMeta(
            stated.producer_name,
            stated.graph_name,
            stated.domain,
            stated.description,
            stated.model_version,
            stated.properties,
            stated.graph_description,
        )

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return providers_of(self._runner)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        stated = {name: dict(options) for name, options in reversed(self._choices)}
        gpu = self._runner.device.partition(":")[2]
        first, *rest = self.get_providers()
        if rest:
            stated[first] = {**stated.get(first, {}), "device_id": gpu}
        return {name: stated.get(name, {}) for name in (first, *rest)}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Loads the model again."""
        self._choices = choices_of(providers, provider_options)
        try:
            self._load()
        except Error as error:
            raise errors.translated(error) from None

    def disable_fallback(self) -> None:
        self._enable_fallback = False

    def enable_fallback(self) -> None:
        self._enable_fallback = True

    def get_profiling_start_time_ns(self) -> int:
        return self._profiler.start_ns if self._profiler else 0

    def end_profiling(self) -> str:
        """The name of the trace, if there is one."""
        profiler, self._profiler = self._profiler, None
        return profiler.end() if profiler else ""
