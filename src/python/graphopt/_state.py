"""What a model carries from run to run."""

from collections.abc import Mapping
from typing import Any

from graphopt import _core
from graphopt._arrays import encode
from graphopt._exchange import Exchange


class State:
    """Such as a key-value cache. `Session.make_state` makes one, and one thread may use it at a time."""

    def __init__(self, handle: _core.State, session: _core.Session, types: Mapping[str, int]) -> None:
        self.handle = handle
        self._session = session
        self._types = types

    @property
    def length(self) -> int:
        """The positions in its caches."""
        return self.handle.length

    def reset(self) -> None:
        self.handle.reset()

    def truncate(self, length: int) -> None:
        """Cuts its caches back to so many positions."""
        self.handle.truncate(length)

    def fork(self) -> "State":
        """A copy that goes its own way."""
        return State(self.handle.fork(), self._session, self._types)

    def __getitem__(self, name: str) -> Any:
        """A copy of the tensor for that input, or None before the first run."""
        return Exchange(self._session).result(self.handle.get(encode(name)))

    def __setitem__(self, name: str, array: Any) -> None:
        self.handle.set(encode(name), Exchange(self._session).input(name, array, self._types.get(name)))
