"""Neither a batch nor a remembered pass may hide a finding."""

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
    unity = folder / "Unity" / "unity_0_cxx.cxx"
    unity.parent.mkdir(exist_ok=True)
    unity.write_text('#include "../a.cpp"\n#include "../b.cpp"\n')
    entries = [
        {"directory": str(folder), "file": str(unity), "command": f"c++ {flags} -o unity.o -c {unity}"}
    ]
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


def test_a_finding_names_its_own_source_and_line(project, capsys):
    (project / "b.cpp").write_text(f"\n\n{FINDING}")
    assert not passes(project)
    assert f"{project / 'b.cpp'}:3:16: error: use nullptr" in capsys.readouterr().out


def test_checks_of_the_main_file_see_every_source(project, capsys):
    (project / ".clang-tidy").write_text(CONFIGURATION.format("misc-unused-using-decls"))
    (project / "b.cpp").write_text("namespace n { int f(); }\nusing n::f;\n")
    assert not passes(project)
    assert "b.cpp:2:10: error: using decl 'f' is unused" in capsys.readouterr().out


def test_an_include_is_a_duplicate_only_within_one_source(project):
    (project / ".clang-tidy").write_text(CONFIGURATION.format("readability-duplicate-include"))
    assert passes(project)
    (project / "b.cpp").write_text('#include "shared.h"\n' * 2)
    assert not passes(project)


def test_file_local_names_must_differ_within_a_target(project, capsys):
    for name in ["a.cpp", "b.cpp"]:
        (project / name).write_text("namespace { struct Task {}; }\n")
    assert not passes(project)
    assert "redefinition of 'Task'" in capsys.readouterr().out
