"""An installed graphopt, and the tools of someone who uses it. CTest names them in the environment."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
BUILD_DIR = Path(os.environ["GRAPHOPT_BUILD_DIR"])
CMAKE = os.environ["CMAKE"]
CC = os.environ["CC"]
CXX = os.environ["CXX"]
PKG_CONFIG = os.environ["PKG_CONFIG"]
STRICT_CXX17 = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]

# Only what finds the compiler's own helpers: nothing that could lead to a header or a library.
TOOL_ENVIRONMENT = {"PATH": os.environ["PATH"]}


def run(*command, env=TOOL_ENVIRONMENT, stdin=None, cwd=None):
    """Returns all that a command prints, and fails the test with it unless the command succeeds."""
    result = subprocess.run(
        command,
        env=env,
        input=stdin,
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert result.returncode == 0, f"{' '.join(map(str, command))}\n{result.stdout}"
    return result.stdout


def run_bare(*command):
    """Like `env -i`."""
    return run(*command, env={})


def listings(page, language):
    """The code blocks of a Markdown page in the checkout."""
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.MULTILINE | re.DOTALL)


def first_listing(page, language="cpp"):
    return listings(page, language)[0]


def libraries_loaded_by(*command):
    """Runs a command and returns the files that the dynamic loader initialized for it."""
    log = run(*command, env={"LD_DEBUG": "files"})
    return {Path(path).resolve() for path in re.findall(r"calling init: (/.+)", log)}


@dataclass(frozen=True)
class InstalledTree:
    root: Path
    installed_at: Path  # Where it was before the move.

    @property
    def lib(self):
        return self.root / os.environ["GRAPHOPT_LIBDIR"]

    @property
    def library(self):
        return self.lib / "libgraphopt.so"

    @property
    def program(self):
        return self.root / "bin" / "graphopt"

    @property
    def bundled_libraries(self):
        return sorted((self.lib / "graphopt").iterdir())

    @property
    def headers(self):
        return sorted((self.root / "include").rglob("*.h"))

    def pkg_config_flags(self):
        environment = {"PKG_CONFIG_PATH": str(self.lib / "pkgconfig")}
        return run(PKG_CONFIG, "--cflags", "--libs", "graphopt", env=environment).split()
