"""graphopt under the name onnxruntime."""

import sys
import warnings
from collections.abc import Iterable
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from graphopt._errors import Error
from graphopt._ort import enums, environment, errors, options, providers, session, values

SITE = Path(__file__).parent / "site"
_NAME = "onnxruntime"
_BINDINGS = ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection")


def _defined_in(module: ModuleType) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    }


def _api() -> dict[str, Any]:
    return {
        **_defined_in(enums),
        **_defined_in(environment),
        "InferenceSession": session.InferenceSession,
        "ModelMetadata": session.ModelMeta,
        "NodeArg": session.NodeArg,
        "SessionOptions": options.SessionOptions,
        "RunOptions": options.RunOptions,
        "IOBinding": values.IOBinding,
        "SessionIOBinding": values.IOBinding,
        "OrtValue": values.OrtValue,
        "get_all_providers": providers.get_all_providers,
        "get_available_providers": providers.get_available_providers,
        "get_device": providers.get_device,
    }


class _Distribution(metadata.Distribution):
    """For programs that ask whether ONNX Runtime is installed."""

    def read_text(self, filename: str) -> str | None:
        return f"Name: {_NAME}\nVersion: {environment.VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Path:
        return SITE / path


class _DistributionFinder(metadata.DistributionFinder):
    def find_spec(self, *_arguments: Any, **_keywords: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterable[metadata.Distribution]:
        return [_Distribution()] if getattr(context, "name", None) == _NAME else []


def _install(name: str, members: dict[str, Any], folders: list[str] | None = None) -> None:
    module = ModuleType(name)
    module.__spec__ = ModuleSpec(
        name, None, origin=str(SITE / "onnxruntime.py"), is_package=folders is not None
    )
    module.__file__ = module.__spec__.origin
    if folders is not None:
        module.__path__ = module.__spec__.submodule_search_locations = folders
    vars(module).update(members)
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def replace_onnxruntime() -> None:
    """Makes every later `import onnxruntime` give graphopt, also in the children of `multiprocessing`."""
    earlier = getattr(sys.modules.get(_NAME), "InferenceSession", None)
    if earlier is session.InferenceSession:
        return
    if earlier is not None:
        warnings.warn("modules that have imported onnxruntime already keep the real one", stacklevel=2)
    for name in [name for name in sys.modules if name.partition(".")[0] == _NAME]:
        del sys.modules[name]
    others = [folder for folder in sys.path if folder != str(SITE)]
    sys.path[:] = [str(SITE), *others]

    # Its tools in plain Python, such as onnxruntime.quantization, stay within reach if it is installed.
    real = PathFinder.find_spec(_NAME, others)
    tools = list(real.submodule_search_locations or ()) if real else []
    build = {"__version__": environment.VERSION, "package_name": _NAME, "cuda_version": None}
    exceptions = {
        name: value
        for name, value in _defined_in(errors).items()
        if isinstance(value, type) and issubclass(value, Error)
    }
    _install(_NAME, {**_api(), **build}, tools)
    _install(f"{_NAME}.capi", {}, [])
    _install(f"{_NAME}.capi.build_and_package_info", build)
    for name in _BINDINGS:
        _install(f"{_NAME}.capi.{name}", {**_api(), **exceptions})
    sys.meta_path.append(_DistributionFinder())
