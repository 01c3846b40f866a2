"""When create-environment installs and when it does not. A fake client stands in for the download."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "cmake" / "setup" / "create-environment"
SYSTEM_TOOLS = ["bash", "cat", "dirname", "flock", "ls", "mkdir", "realpath", "rm"]
FAKE_CLIENT = """#!/usr/bin/env bash
echo "${0##*/}" >>"$HOME/calls"
mkdir -p "${!#}/conda-meta"
[[ ! -e $HOME/interrupt ]]
"""


class Machine:
    """A home folder, and a PATH that holds the basic tools and what a test adds."""

    def __init__(self, home):
        self.home = home
        self.file = home / "environment.yml"
        self.file.write_text("dependencies: [zlib]\n")
        self.prefix = home / "deps" / "build"
        (home / "calls").touch()
        (home / "bin").mkdir()
        for tool in SYSTEM_TOOLS:
            (home / "bin" / tool).symlink_to(shutil.which(tool))

    def add_program(self, name, script=FAKE_CLIENT):
        (self.home / "bin" / name).write_text(script)
        (self.home / "bin" / name).chmod(0o755)

    def create(self):
        environment = {"HOME": str(self.home), "PATH": str(self.home / "bin")}
        command = [SCRIPT, self.file, self.prefix]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    @property
    def calls(self):
        return (self.home / "calls").read_text().split()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def installed(machine):
    machine.add_program("micromamba")
    assert machine.create().returncode == 0
    return machine


@pytest.mark.parametrize("clients", [["micromamba", "mamba", "conda"], ["mamba", "conda"], ["conda"]])
def test_uses_the_fastest_client(machine, clients):
    for client in clients:
        machine.add_program(client)
    assert machine.create().returncode == 0
    assert machine.calls == clients[:1]


def test_leaves_a_finished_environment_alone(installed):
    assert installed.create().returncode == 0
    assert len(installed.calls) == 1


def test_starts_afresh_when_the_file_changes(installed):
    (installed.prefix / "left-over").touch()
    installed.file.write_text("dependencies: [fmt]\n")
    assert installed.create().returncode == 0
    assert len(installed.calls) == 2
    assert not (installed.prefix / "left-over").exists()


def test_notices_a_deleted_environment(installed):
    shutil.rmtree(installed.prefix)
    assert installed.create().returncode == 0
    assert len(installed.calls) == 2


def test_notices_a_moved_environment(installed):
    installed.prefix = installed.prefix.parent.rename(installed.home / "moved") / "build"
    assert installed.create().returncode == 0
    assert len(installed.calls) == 2


def test_does_not_trust_an_interrupted_installation(machine):
    machine.add_program("micromamba")
    (machine.home / "interrupt").touch()
    assert machine.create().returncode != 0
    (machine.home / "interrupt").unlink()
    assert machine.create().returncode == 0
    assert len(machine.calls) == 2


def test_never_deletes_a_folder_that_it_did_not_make(machine):
    machine.add_program("micromamba")
    (machine.prefix / "conda-meta").mkdir(parents=True)
    (machine.prefix / "thesis.tex").touch()
    assert "was not made by this script" in machine.create().stderr
    assert (machine.prefix / "thesis.tex").exists()


def test_says_what_to_install_on_a_bare_machine(machine):
    result = machine.create()
    assert result.returncode == 1
    assert "micromamba, mamba, conda and Python" in result.stderr


def test_says_what_to_install_when_python_has_no_installer(machine):
    machine.add_program("python3", "#!/usr/bin/env bash\n[[ $1 != -m ]]\n")
    machine.add_program("mktemp", '#!/usr/bin/env bash\necho "$HOME/scratch"\n')
    result = machine.create()
    assert result.returncode == 1
    assert "neither pip nor venv" in result.stderr
