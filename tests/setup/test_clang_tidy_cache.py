"""A remembered pass must never hide a finding."""

import json
import sys
from pathlib import Path

import pytest

from clang_tidy import ClangTidy

PROGRAM = Path(sys.executable).with_name("clang-tidy")
CONFIGURATION = "{{Checks: '-*,{}', WarningsAsErrors: '*', HeaderFilterRegex: '.*'}}"
FINDING = "int* pointer = 0;\n"

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="clang-tidy is not installed beside Python")


def write_database(folder, flags=""):
    sources = sorted(folder.glob("*.cpp"))
    entries = [{"directory": str(folder), "file": str(s), "command": f"c++ {flags} -c {s}"} for s in sources]
    (folder / "compile_commands.json").write_text(json.dumps(entries))


def passes(folder):
    return ClangTidy(PROGRAM, folder, folder / "cache").check(sorted(folder.glob("*.cpp")), jobs=1)


@pytest.fixture
def project(tmp_path, capsys):
    """Two sources and their header, which have passed once."""
    (tmp_path / ".clang-tidy").write_text(CONFIGURATION.format("modernize-use-nullptr"))
    (tmp_path / "shared.h").write_text(f"typedef int Count;\n#ifdef LEGACY\n{FINDING}#endif\n")
    for name in ["a.cpp", "b.cpp"]:
        (tmp_path / name).write_text('#include "shared.h"\n')
    write_database(tmp_path)
    assert passes(tmp_path)
    assert "2 to check" in capsys.readouterr().out
    return tmp_path


def test_unchanged_contents_are_not_checked_again(project, capsys):
    (project / "shared.h").touch()
    assert passes(project)
    assert "0 to check" in capsys.readouterr().out


def test_a_changed_source_fails_every_time(project):
    (project / "a.cpp").write_text(FINDING)
    assert not passes(project)
    assert not passes(project)


def test_a_changed_header_is_reported_once(project, capsys):
    (project / "shared.h").write_text(FINDING)
    assert not passes(project)
    assert capsys.readouterr().out.count("use nullptr") == 1


def test_changed_flags_are_noticed(project):
    write_database(project, "-DLEGACY")
    assert not passes(project)


def test_a_changed_configuration_is_noticed(project):
    (project / ".clang-tidy").write_text(CONFIGURATION.format("modernize-use-using"))
    assert not passes(project)
