import json
import subprocess

import pytest

from catalog import BIN_DIR, EXPORTS, export_missing


@pytest.fixture(scope="session")
def exported(request):
    """Exports, in one go, the missing files that the selected tests take as their `export` parameter."""
    wanted = {
        item.callspec.params.get("export") for item in request.session.items if hasattr(item, "callspec")
    }
    export_missing(export for export in EXPORTS if export in wanted)


@pytest.fixture(scope="session")
def bin_dir():
    folder = BIN_DIR.absolute()
    if not (folder / "graphopt").is_file():
        pytest.exit(f"{folder} has no graphopt. Run `make build`, or set GRAPHOPT_BIN_DIR.", returncode=1)
    return folder


@pytest.fixture(scope="session")
def graphopt(bin_dir):
    """Runs a command and returns its JSON report."""

    def run(*arguments):
        command = [str(word) for word in (bin_dir / "graphopt", *arguments, "--json")]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        assert result.returncode == 0, f"{' '.join(command)}\n{result.stderr}"
        return json.loads(result.stdout)

    return run
