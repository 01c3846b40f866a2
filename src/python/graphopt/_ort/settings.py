"""What becomes of each of ONNX Runtime's settings. docs/onnxruntime.md has a table made from these."""

from collections.abc import Callable
from typing import Any, NoReturn

from graphopt._ort.enums import ExecutionMode, ExecutionOrder
from graphopt._ort.errors import refusal

OBEYED = {
    "intra_op_num_threads": "the same as `threads`",
    "graph_optimization_level": "sets `passes` to the preset `none`, `basic`, `extended` or `all`",
    "add_initializer": "a name that the model lacks is an error",
    "add_external_initializers": "the same",
    "add_free_dimension_override_by_name": "a name that the model lacks is passed over",
    "add_free_dimension_override_by_denotation": "the dimension must have a name too",
    "optimized_model_filepath": "writes standard ONNX, as `graphopt optimize` does",
    "enable_profiling": "writes a Chrome trace. Each run is repeated to time its steps",
    "profile_file_prefix": "names that file",
    "terminate": "stops the runs that use these options, also from another thread",
    "optimization.disable_specified_optimizers": "disables the passes of those names",
    "optimization.enable_gelu_approximation": "enables GeluApproximation",
    "session.disable_quant_qdq": "disables QdqFusion",
    "session.model_external_initializers_file_folder_path": "the same as `data_folder`",
}

# None of these can change a result. Here are their defaults.
_LOGGING = {"log_severity_level": -1, "log_verbosity_level": 0, "logid": ""}
ACCEPTED_FOR_SESSIONS: dict[str, Any] = {
    "enable_cpu_mem_arena": True,
    "enable_mem_pattern": True,
    "enable_mem_reuse": True,
    "execution_mode": ExecutionMode.ORT_SEQUENTIAL,
    "execution_order": ExecutionOrder.DEFAULT,
    "inter_op_num_threads": 0,
    "use_deterministic_compute": False,
    "use_per_session_threads": True,
    **_LOGGING,
}
ACCEPTED_FOR_RUNS: dict[str, Any] = {"only_execute_path_to_fetches": False, **_LOGGING}

# The starts of entries that tune ONNX Runtime's machinery, or that allow it to be less exact.
ACCEPTED_ENTRIES = (
    "disable_synchronize_execution_providers",
    "gpu_graph_id",
    "memory.",
    "mlas.",
    "session.disable_prepacking",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op",
    "session.intra_op",
    "session.set_denormal_as_zero",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.x64quantprecision",
)
ACCEPTED_FOR_PROVIDERS = (
    "arena_extend_strategy",
    "cudnn_conv",
    "do_copy_in_default_stream",
    "enable_cuda_graph",
    "prefer_nhwc",
    "tunable_op",
    "use_arena",
)
REFUSED_FOR_PROVIDERS = {"user_compute_stream": "pass `stream` to graphopt.Session.run()"}

_NAME_PROVIDERS = "pass `providers` to the session"
REFUSED_FOR_SESSIONS = {
    "add_external_initializers_from_files_in_memory": "use add_external_initializers()",
    "add_provider": _NAME_PROVIDERS,
    "add_provider_for_devices": _NAME_PROVIDERS,
    "register_custom_ops_library": "custom ops are registered from C++",
    "set_load_cancellation_flag": "a load cannot be cancelled",
    "set_provider_selection_policy": _NAME_PROVIDERS,
    "set_provider_selection_policy_delegate": _NAME_PROVIDERS,
}
REFUSED_FOR_RUNS = {"add_active_adapter": "feed the adapter's weights as inputs"}

# With the value that is refused, or None for any.
REFUSED_ENTRIES = {
    "ep.context_enable": ("1", "`graphopt compile` writes a compiled file"),
    "session.disable_cpu_ep_fallback": ("1", "some nodes may run on the CPU"),
    "session.load_model_format": ("ORT", "use the .onnx file"),
    "session.optimized_model_external_initializers_file_name": (
        None,
        "use `graphopt optimize --external-data`",
    ),
    "session.save_model_format": ("ORT", "`graphopt compile` writes a compiled file"),
}


def refuser(name: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*_arguments: Any, **_keywords: Any) -> NoReturn:
        raise refusal(name, advice)

    return refuse
