"""Creates a conda environment from its YAML file on a machine that has no conda client."""

import argparse
import asyncio
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import rattler
import yaml


@dataclass(frozen=True)
class Environment:
    channels: list[str]
    conda_specs: list[str]
    pip_requirements: list[str]


def read_environment(file: Path) -> Environment:
    document = yaml.safe_load(file.read_text())
    dependencies = document["dependencies"]
    return Environment(
        # "nodefaults" is an instruction to conda, not a channel.
        channels=[channel for channel in document["channels"] if channel != "nodefaults"],
        conda_specs=[entry if isinstance(entry, str) else "pip" for entry in dependencies],
        pip_requirements=[line for entry in dependencies if isinstance(entry, dict) for line in entry["pip"]],
    )


async def install_conda_packages(environment: Environment, prefix: Path) -> None:
    records = await rattler.solve(
        environment.channels,
        [rattler.MatchSpec(spec, strict=False) for spec in environment.conda_specs],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, execute_link_scripts=True, show_progress=sys.stderr.isatty())


def install_pip_packages(requirements: list[str], prefix: Path, folder: Path) -> None:
    # As in conda, the entries are lines of a requirements file, so they may be options too.
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as listing:
        listing.write("\n".join(requirements))
        listing.flush()
        # Isolated, or the packages on this script's own PYTHONPATH would count as installed.
        pip = [str(prefix / "bin" / "python"), "-I", "-m", "pip"]
        subprocess.run([*pip, "install", "--quiet", "--requirement", listing.name], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("prefix", type=Path)
    arguments = parser.parse_args()

    environment = read_environment(arguments.file)
    asyncio.run(install_conda_packages(environment, arguments.prefix))
    if environment.pip_requirements:
        install_pip_packages(environment.pip_requirements, arguments.prefix, arguments.file.parent)


if __name__ == "__main__":
    main()
