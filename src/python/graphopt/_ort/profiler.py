"""A Chrome trace in the form of ONNX Runtime's."""

import itertools
import json
import os
import threading
import time
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graphopt._core import StepReport


def _new_file(stem: str) -> Path:
    for serial in itertools.count():
        path = Path(f"{stem}_{serial}.json" if serial else f"{stem}.json")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return path


def _write(path: Path, events: list[dict[str, Any]]) -> None:
    path.write_text(json.dumps(events), encoding="utf-8")


class Profiler:
    """The file is written at the end, or else when the session goes."""

    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = _new_file(f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}")
        self._events: list[dict[str, Any]] = []
        self._write = weakref.finalize(self, _write, self._path.absolute(), self._events)

    def now(self) -> int:
        return (time.time_ns() - self.start_ns) // 1000

    def add(self, category: str, name: str, start: int, duration: int, **arguments: str) -> None:
        where = {"pid": os.getpid(), "tid": threading.get_native_id()}
        self._events.append(
            {
                "cat": category,
                "name": name,
                "ph": "X",
                "ts": start,
                "dur": duration,
                "args": arguments,
                **where,
            }
        )

    def add_steps(self, steps: Iterable[StepReport], start: int, provider: str) -> None:
        for step in steps:
            name, duration = (step.nodes or [step.op])[0], round(1000 * step.milliseconds)
            self.add("Node", f"{name}_kernel_time", start, duration, op_name=step.op, provider=provider)
            start += duration

    def end(self) -> str:
        self._write()
        return str(self._path)
