"""The other engines, set up for latency in the model's precision. Each is a class and a line in PEERS."""

import importlib.metadata
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from images import Array
from telemetry import import_without_telemetry

Run = Callable[[list[Array]], list[Array]]


class Peer(Protocol):
    """The constructor starts the engine, so that only the model counts as load time and memory."""

    version: str

    def load(self, model: Path, threads: int) -> Run: ...


class OnnxRuntime:
    def __init__(self, is_exact: bool = False, spins: bool = True) -> None:
        """Unless it is exact, its int8 GEMMs saturate on processors without VNNI."""
        self.is_exact = is_exact
        self.spins = spins
        self.onnxruntime = import_without_telemetry("onnxruntime")
        self.version: str = self.onnxruntime.__version__

    def load(self, model: Path, threads: int) -> Run:
        options = self.onnxruntime.SessionOptions()
        options.graph_optimization_level = self.onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        options.add_session_config_entry("session.x64quantprecision", str(int(self.is_exact)))
        options.add_session_config_entry("session.intra_op.allow_spinning", str(int(self.spins)))
        options.log_severity_level = 3
        session = self.onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        names = [info.name for info in session.get_inputs()]
        return lambda feed: session.run(None, dict(zip(names, feed, strict=True)))


class OpenVino:
    def __init__(self) -> None:
        openvino = import_without_telemetry("openvino")
        self.version: str = openvino.__version__.partition("-")[0]
        self.core = openvino.Core()
        self.core.get_versions("CPU")  # Loads the plug-in.

    def compile(self, model: Path, threads: int, streams: int = 1) -> Any:
        config = {
            "PERFORMANCE_HINT": "LATENCY" if streams == 1 else "THROUGHPUT",
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",  # The default is bfloat16 where the processor has it.
            "CPU_DENORMALS_OPTIMIZATION": True,
        }
        return self.core.compile_model(model, "CPU", config)

    def load(self, model: Path, threads: int) -> Run:
        request = self.compile(model, threads).create_infer_request()
        return lambda feed: list(request.infer(feed, share_inputs=True, share_outputs=True).to_tuple())


class Ncnn:
    def __init__(self) -> None:
        self.ncnn = import_without_telemetry("ncnn")
        self.version = importlib.metadata.version("ncnn")

    def load(self, model: Path, threads: int) -> Run:
        net = self.ncnn.Net()
        net.opt.num_threads = threads
        for shortcut in ("vulkan_compute", "bf16_storage", "fp16_packed", "fp16_storage", "fp16_arithmetic"):
            setattr(net.opt, f"use_{shortcut}", False)
        if net.load_param(str(model)) or net.load_model(str(model.with_suffix(".bin"))):
            raise ValueError(f"ncnn cannot load {model}")

        # pnnx numbers them in the model's order. ncnn's tensors have no batch axis.
        outputs = [f"out{index}" for index in range(len(net.output_names()))]

        def run(feed: list[Array]) -> list[Array]:
            samples = [_in_32_bits(x[0]) for x in feed]  # A Mat does not keep its array alive.
            with net.create_extractor() as extractor:
                for index, sample in enumerate(samples):
                    extractor.input(f"in{index}", self.ncnn.Mat(sample))
                return [np.array(extractor.extract(name)[1])[np.newaxis] for name in outputs]

        return run


class Mnn:
    def __init__(self) -> None:
        self.mnn = import_without_telemetry("MNN")
        self.version = importlib.metadata.version("mnn")

    def load(self, model: Path, threads: int) -> Run:
        """Through its Module API, which also runs models whose shapes depend on their data."""
        nn, expr = self.mnn.nn, self.mnn.expr
        self.runtime = nn.create_runtime_manager(
            ({"backend": "CPU", "numThread": threads, "precision": "high"},)
        )
        module = nn.load_module_from_file(str(model), [], [], runtime_manager=self.runtime, rearrange=True)

        def run(feed: list[Array]) -> list[Array]:
            inputs = [
                expr.const(
                    _in_32_bits(x), x.shape, expr.NCHW, expr.float if x.dtype.kind == "f" else expr.int
                )
                for x in feed
            ]
            # The arrays are views of these.
            self.outputs = [expr.convert(output, expr.NCHW) for output in module.onForward(inputs)]
            return [output.read() for output in self.outputs]

        return run


def _in_32_bits(tensor: Array) -> Array:
    """ncnn and MNN have no int64."""
    return tensor.astype(np.int32) if tensor.dtype.kind == "i" else tensor


PEERS: dict[str, Callable[[], Peer]] = {
    "onnxruntime": OnnxRuntime,
    "onnxruntime-exact": lambda: OnnxRuntime(is_exact=True),
    "openvino": OpenVino,
    "ncnn": Ncnn,
    "mnn": Mnn,
}
