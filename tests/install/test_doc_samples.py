"""The docs' code blocks. tests/python runs those in Python, and test_packages.py the one in CMake."""

import json
import re
import shlex
import subprocess

import pytest
import tomllib

from installed_tree import BUILD_DIR, CC, CHECKOUT, CXX, first_listing, listings, run, run_bare

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in CHECKOUT.glob("docs/*.md"))]
CHECKED = {"c", "cmake", "cpp", "cpp internal", "json", "python", "sh", "toml"}

# What a fragment may take from the text around it.
AROUND = """
#include <graphopt/extension.h>
#include <graphopt/graphopt.h>
#include <iostream>
extern graphopt::SessionOptions options;
extern graphopt::CompileOptions compile_options;
extern const graphopt::Session session;
extern graphopt::Tensor input, image;
extern graphopt::NamedTensors inputs;
extern std::vector<graphopt::Tensor> outputs;
extern graphopt::Shape shape;
extern std::string path;
extern void *buffer, *pointer, *stream;
extern size_t buffer_size;
"""


def all_listings(language):
    return [(page, code) for page in PAGES for code in listings(page, language)]


def test_no_language_goes_unchecked():
    text = "\n".join((CHECKOUT / page).read_text() for page in PAGES)
    assert set(re.findall(r"^```(.+)", text, re.MULTILINE)) == CHECKED
    assert len(all_listings("cmake")) == 1


def test_cpp_compiles(tree):
    units = [AROUND]
    for number, (page, code) in enumerate(all_listings("cpp")):
        if "int main(" in code:
            units.append(code)
        else:
            units[0] += f'void sample{number}() {{\n#line 1 "{page}"\n{code}}}\n'
    for unit in units:
        run(CXX, "-std=c++17", "-fsyntax-only", "-I", tree.root / "include", "-x", "c++", "-", stdin=unit)


@pytest.mark.parametrize(("page", "code"), all_listings("cpp internal"), ids=lambda value: value[:24])
def test_code_for_contributors_compiles(page, code):
    """With the flags of a test, which sees every layer."""
    commands = json.loads((BUILD_DIR / "compile_commands.json").read_text())
    command = next(each["command"] for each in commands if "/cpu_tests.dir/" in each["command"])
    folders = re.findall(r"(-I|-isystem )(\S+)", command)
    flags = [word for flag, folder in folders for word in (flag.strip(), folder)]
    run(CXX, "-std=c++20", "-fsyntax-only", *flags, "-x", "c++", "-", stdin=f'#line 1 "{page}"\n{code}')


def test_the_c_example_runs(tree, model, tmp_path):
    assert len(all_listings("c")) == 1
    (tmp_path / "app.c").write_text(first_listing("docs/api.md", "c"))
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run(CC, *strict, tmp_path / "app.c", "-o", tmp_path / "app", *tree.pkg_config_flags())
    assert "features has 819200 elements" in run_bare(tmp_path / "app", model)


def test_commands_are_well_formed(tree, tmp_path):
    lines = [line for _, code in all_listings("sh") for line in code.replace("\\\n", "").splitlines()]
    commands = [shlex.split(line.split("&&")[0], comments=True) for line in lines]
    targets = set(re.findall(r"^([\w-]+):", (CHECKOUT / "Makefile").read_text(), re.MULTILINE))
    assert {words[1] for words in commands if words[:1] == ["make"] and len(words) > 1} <= targets
    for words in commands:
        if words[:1] == ["graphopt"]:
            done = subprocess.run([tree.program, *words[1:]], cwd=tmp_path, capture_output=True, check=False)
            assert done.returncode == 0 or b"No such file" in done.stderr, (words, done.stderr)


def test_data_is_well_formed():
    assert all(tomllib.loads(code) for _, code in all_listings("toml"))
    assert all(json.loads(code) for _, code in all_listings("json"))
