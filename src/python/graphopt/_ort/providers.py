"""Execution providers, which are graphopt's backends."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from graphopt import _core
from graphopt._errors import Error
from graphopt._ort import probe, settings
from graphopt._ort.errors import refusal
from graphopt._ort.options import SessionOptions
from graphopt._session import Model, Session

Provider = str | tuple[str, Mapping[str, Any]]
Choice = tuple[str, dict[str, str]]

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_BACKENDS = {CUDA: "cuda", CPU: "cpu"}


@cache
def copier(gpu: int, element: int) -> Session:
    """A session on that GPU which copies tensors of that type."""
    return Session(probe.identity_model(element), backend=f"cuda:{gpu}", threads=1)


@cache
def _cuda_starts() -> bool:
    try:
        return "cuda" in _core.available_backends() and bool(copier(0, 1))
    except Error:
        return False


def get_all_providers() -> list[str]:
    return list(_BACKENDS)


def get_available_providers() -> list[str]:
    """Those that can start on this machine."""
    return [CUDA, CPU] if _cuda_starts() else [CPU]


def get_device() -> str:
    return "GPU" if _cuda_starts() else "CPU"


def choices_of(
    providers: Sequence[Provider] | None, options: Sequence[Mapping[str, Any]] | None
) -> list[Choice]:
    if isinstance(providers, str) or (options and len(options) != len(providers or ())):
        raise Error("providers is a list, and provider_options needs one entry for each", "invalid argument")
    choices = []
    for place, provider in enumerate(providers or ()):
        name, own = (provider, {}) if isinstance(provider, str) else provider
        stated = {**(options[place] if options else {}), **own}
        choices.append((name, {key: str(value) for key, value in stated.items()}))
    return choices


def _with_provider(options: SessionOptions, name: str, stated: Mapping[str, str]) -> SessionOptions:
    if name not in _BACKENDS:
        raise Error(f"graphopt has no {name}; there are {', '.join(_BACKENDS)}", "backend unavailable")
    backend = _BACKENDS[name]
    if options.backend.partition(":")[0] not in ("cpu", backend):
        raise Error(f"the options ask for the backend {options.backend}, not for {name}", "invalid argument")
    options = options.copy()
    if options.backend == "cpu":
        options.backend = backend
    for key, value in stated.items():
        if key in settings.REFUSED_FOR_PROVIDERS:
            raise refusal(key, settings.REFUSED_FOR_PROVIDERS[key])
        if key == "device_id":
            options.backend = backend if name == CPU else f"{backend}:{value}"
        elif key == "use_tf32":
            options.precision = "tf32" if value.lower() in ("1", "true") else "float32"
        elif not key.startswith(settings.ACCEPTED_FOR_PROVIDERS):
            warnings.warn(f"graphopt does not know the option {key}, which has no effect", stacklevel=4)
    return options


def open_on_first(model: Model, options: SessionOptions, choices: list[Choice], falls_back: bool) -> Session:
    """After the providers that were asked for comes the CPU, if it `falls_back`."""
    if not choices:
        return Session(model, options)
    *earlier, last = [*choices, (CPU, {})] if falls_back and options.backend == "cpu" else choices
    for name, stated in earlier:
        try:
            return Session(model, _with_provider(options, name, stated))
        except Error as error:
            if error.code != "backend unavailable":
                raise
            warnings.warn(f"{error}; the next provider is taken", stacklevel=4)
    return Session(model, _with_provider(options, *last))


def providers_of(session: Session) -> list[str]:
    """A GPU leaves some nodes to the CPU, which is thus always among them."""
    return [CUDA, CPU] if session.device.startswith("cuda") else [CPU]
