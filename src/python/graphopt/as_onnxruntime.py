"""Runs a Python program with graphopt in the place of ONNX Runtime.

usage: python -m graphopt.as_onnxruntime SCRIPT|-m MODULE [ARGUMENT ...]
"""

import os
import runpy
import sys
from pathlib import Path

from graphopt._ort.replacement import SITE, replace_onnxruntime


def main() -> None:
    arguments = sys.argv[1:]
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[is_module:]
    if not sys.argv or sys.argv[0].startswith("-") or not (is_module or Path(sys.argv[0]).exists()):
        print(__doc__, file=sys.stderr, end="")
        sys.exit(2)
    if not is_module:
        # As Python does, which has put the working folder there for this launcher.
        sys.path[: 0 if getattr(sys.flags, "safe_path", False) else 1] = [
            str(Path(sys.argv[0]).resolve().parent)
        ]
    replace_onnxruntime()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SITE), os.environ.get("PYTHONPATH")]))
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
