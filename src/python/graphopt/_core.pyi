import builtins
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

def version() -> str: ...
def forward_log(is_on: bool, /) -> None: ...
def type_name(element: int, /) -> str: ...
def bit_width(element: int, /) -> int: ...
def set_package_folders(folders: Sequence[bytes], /) -> None: ...
def available_backends() -> list[str]: ...
def available_passes() -> list[PassInfo]: ...
def optimize_model(
    path: str | PathLike[str], output: str | PathLike[str], options: SessionOptions, /
) -> None: ...

class Tensor:
    @staticmethod
    def at_address(address: int, element: int, shape: Sequence[int], gpu: int, /) -> Tensor: ...
    @property
    def address(self) -> int: ...
    @staticmethod
    def read(array: Any, /) -> Tensor: ...
    @staticmethod
    def write(array: Any) -> Tensor: ...
    @staticmethod
    def from_cuda_capsule(capsule: Any, gpu: int, is_written: bool, /) -> Tensor: ...
    @staticmethod
    def from_strings(strings: Sequence[builtins.bytes], shape: Sequence[int], /) -> Tensor: ...
    def reinterpret(self, element: int, shape: Sequence[int], /) -> Tensor: ...
    @property
    def type(self) -> int: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def is_on_host(self) -> bool: ...
    @property
    def dlpack_device(self) -> tuple[int, int]: ...
    def to_dlpack(self) -> Any: ...
    def strings(self) -> list[str]: ...
    def bytes(self) -> NDArray[np.uint8]: ...

class Map:
    def __init__(self, keys: Tensor, values: Tensor, /) -> None: ...
    keys: Tensor
    values: Tensor
    def to_dicts(self) -> list[dict[Any, float]]: ...

class Cancellation:
    is_set: bool

class PassInfo:
    name: str
    aliases: list[str]
    stage: str
    on_by_default: bool
    description: str

class PassSet:
    @staticmethod
    def defaults() -> PassSet: ...
    @staticmethod
    def none() -> PassSet: ...
    @staticmethod
    def preset(name: str) -> PassSet: ...
    def enable(self, name: str) -> PassSet: ...
    def disable(self, name: str) -> PassSet: ...
    def names(self) -> list[str]: ...
    def __contains__(self, name: str, /) -> bool: ...

class Limits:
    max_nodes: int
    max_nesting: int
    max_memory_bytes: int

class SessionOptions:
    # Generated from src/options/table.cpp by GRAPHOPT_WRITE_DOCS=1 make test
    backend: str
    precision: str
    threads: int
    replay: str
    max_cached_plans: int
    forced_algorithm: str
    forbidden_algorithms: Sequence[Any]
    free_dimensions: Mapping[str, Any]
    frames: Sequence[Any]
    tuning: Mapping[str, Any]
    extra_outputs: Sequence[Any]
    cache_dir: str | PathLike[str]
    tune: bool
    retune: bool
    recompile: bool
    verify_passes: bool
    data_folder: str | PathLike[str]
    max_nodes: int
    max_nesting: int
    max_memory_bytes: int
    check_finite: bool
    strict: bool
    priority: int
    map_weights: bool
    # End of the generated attributes
    intra_op_num_threads: int
    """ONNX Runtime's name for `threads`."""
    passes: PassSet
    limits: Limits
    initializers: Mapping[str, Any]
    """Arrays that replace the model's initializers of these names. They are copied."""
    def __init__(self, other: SessionOptions = ..., /) -> None: ...
    def add_initializer(self, name: str, value: Any) -> None: ...
    def add_external_initializers(self, names: Sequence[str], values: Sequence[Any]) -> None: ...
    def add_free_dimension_override_by_name(self, name: str, size: int) -> None: ...
    def copy(self) -> SessionOptions: ...
    def load(self, path: str | PathLike[str]) -> SessionOptions: ...
    def save(self, path: str | PathLike[str]) -> None: ...

class TensorInfo:
    name: str
    type: str
    onnx_type: int
    shape: list[int | str | None] | None
    """A free dimension is its name, or None. The shape is None if the rank is unknown."""
    onnx_key_type: int
    """Of a map, or of a sequence of maps; otherwise 0."""
    is_sequence: bool
    is_optional: bool

class ModelMetadata:
    producer_name: str
    producer_version: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    output_shapes: dict[str, list[int | str | None]]
    model_version: int
    opsets: dict[str, int]
    properties: dict[str, str]
    input_names: list[str]

class DeclinedRewrite:
    node: str
    reason: str

class PassReport:
    name: str
    enabled: bool
    rewrites: int
    milliseconds: float
    declined: list[DeclinedRewrite]

class StepReport:
    op: str
    nodes: list[str]
    kernel: str
    output: str
    algorithm: str
    milliseconds: float

class Inspection:
    cache: str
    ops_before: dict[str, int]
    ops_after: dict[str, int]
    passes: list[PassReport]
    graph: str
    steps: list[StepReport]
    arena_bytes: int

class State:
    length: int
    def reset(self) -> None: ...
    def truncate(self, length: int, /) -> None: ...
    def fork(self) -> State: ...
    def get(self, name: bytes, /) -> Tensor | None: ...
    def set(self, name: bytes, tensor: Tensor, /) -> None: ...

class Session:
    @staticmethod
    def open(path: str | PathLike[str], options: SessionOptions, /) -> Session: ...
    @staticmethod
    def from_memory(model: bytes, options: SessionOptions, /) -> Session: ...
    inputs: list[TensorInfo]
    overridable_inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    options: SessionOptions
    metadata: ModelMetadata
    warnings: list[str]
    threads: int
    device: str
    def run(
        self,
        inputs: Sequence[tuple[bytes, Tensor]],
        outputs: Sequence[Tensor],
        timeout: float | None,
        cancel: Cancellation | None,
        stream: int,
        outputs_on_device: bool,
    ) -> list[Tensor]: ...
    def run_arrays(
        self,
        inputs: dict[str, Any],
        array_type: type,
        gives_maps: bool,
        timeout: float | None,
        cancel: Cancellation | None,
    ) -> list[Any] | None: ...
    def run_values(
        self,
        inputs: Sequence[tuple[bytes, Tensor | Map | list[Tensor] | None]],
        timeout: float | None,
        cancel: Cancellation | None,
        stream: int,
        outputs_on_device: bool,
    ) -> list[Tensor | Map | list[Tensor] | None]: ...
    def make_state(self, links: Sequence[tuple[bytes, bytes]], /) -> State: ...
    def run_state(
        self,
        inputs: Sequence[tuple[bytes, Tensor]],
        state: State,
        timeout: float | None,
        cancel: Cancellation | None,
        stream: int,
        outputs_on_device: bool,
    ) -> list[Tensor | None]: ...
    def to_device(self, tensor: Tensor, /) -> Tensor: ...
    def to_host(self, tensor: Tensor, /) -> Tensor: ...
    def prepare(self, shapes: Sequence[tuple[bytes, Sequence[int]]], /) -> None: ...
    def inspect(self, shapes: Sequence[tuple[bytes, Sequence[int]]], /) -> Inspection: ...
    def profile(self, inputs: Sequence[tuple[bytes, Tensor]], runs: int, /) -> list[StepReport]: ...
