"""The installed headers stand alone, and the library exports nothing that they do not declare."""

import re

import pytest

from installed_tree import CHECKOUT, CXX, STRICT_CXX17, run

HEADERS = sorted(str(path.relative_to(CHECKOUT / "include")) for path in CHECKOUT.glob("include/**/*.h"))


@pytest.fixture(scope="module")
def exported(tree):
    listing = run("nm", "--dynamic", "--defined-only", "--demangle", tree.library)
    return [line.split(maxsplit=2)[2] for line in listing.splitlines()]


@pytest.mark.parametrize("header", HEADERS)
def test_header_compiles_alone_as_cxx17(tree, header):
    command = [CXX, *STRICT_CXX17, "-fsyntax-only", "-I", tree.root / "include", "-x", "c++", "-"]
    assert run(*command, stdin=f"#include <{header}>\n") == ""


def test_only_the_public_api_is_exported(tree, exported):
    code = re.sub(r"//.*", "", "".join(header.read_text() for header in tree.headers))
    declared = set(re.findall(r"\w+", code))
    opaque = set(re.findall(r"(?:class|struct) (\w+);", code)) - set(
        re.findall(r"(?:class|struct) (?:GRAPHOPT_API )?(\w+)[^;]*?\{", code)
    )

    def is_public(symbol):
        name = re.match(r"(?:(?:typeinfo|typeinfo name|vtable) for )?graphopt::([\w:~]+)", symbol)
        return symbol in declared or (name and set(re.findall(r"\w+", name[1])) <= declared - opaque)

    assert [symbol for symbol in exported if not is_public(symbol)] == []


def test_what_a_caller_needs_to_catch_an_error_is_exported(exported):
    assert "typeinfo for graphopt::Error" in exported
