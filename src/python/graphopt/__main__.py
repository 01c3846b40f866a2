"""The `graphopt` command, which is the native program that the package holds."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "graphopt", ["graphopt", *sys.argv[1:]])


if __name__ == "__main__":
    main()
