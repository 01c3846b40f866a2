"""What programs rely on is listed in interface/. GRAPHOPT_WRITE_DOCS=1 writes the lists anew.

A line may be added with a feature. One that changes or goes breaks someone: see docs/contributing.md.
"""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from installed_tree import BUILD_DIR, CHECKOUT, HERE, run

SCOPES = {"NamespaceDecl", "CXXRecordDecl", "EnumDecl", "LinkageSpecDecl", "FunctionTemplateDecl"}
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXDestructorDecl", "CXXConversionDecl"}
VALUES = {"FieldDecl", "VarDecl", "TypeAliasDecl", "TypedefDecl"}


def hold_to(name, lines):
    listed = HERE / "interface" / name
    if "GRAPHOPT_WRITE_DOCS" in os.environ:
        listed.write_text("".join(f"{line}\n" for line in lines))
    assert lines == listed.read_text().splitlines()


def declarations_in(node, scope=""):
    """In the headers' order, on which initializer lists and the enums' numbers depend."""
    kind, children = node.get("kind"), node.get("inner", [])
    name = scope + node.get("name", "")
    if node.get("isImplicit"):
        return
    if kind in FUNCTIONS:
        defaults = sum("init" in child for child in children if child.get("kind") == "ParmVarDecl")
        yield f"{name}: {node['type']['qualType']}" + (f", {defaults} with a default" if defaults else "")
    elif kind in VALUES:
        yield f"{name}: {node['type']['qualType']}"
    elif kind == "EnumConstantDecl":
        stated = re.search(r"'value': '(-?\d+)'", repr(children))
        yield name + (f" = {stated[1]}" if stated else "")
    elif kind in SCOPES:
        is_public = node.get("tagUsed") != "class"
        inner = scope if kind == "FunctionTemplateDecl" or "name" not in node else f"{name}::"
        for child in children:
            is_public = child["access"] != "private" if child.get("kind") == "AccessSpecDecl" else is_public
            if is_public:
                yield from declarations_in(child, inner)
            if kind == "FunctionTemplateDecl" and child.get("kind") in FUNCTIONS:
                break  # Its instances follow.


def syntax_trees(header, prefix):
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", f"-ast-dump-filter={prefix}"]
    clang = Path(sys.executable).with_name("clang++-22")
    text = run(clang, "-std=c++17", *dump, "-I", CHECKOUT / "include", "-x", "c++", "-", stdin=header)
    return json.loads("[" + text.replace("\n}\n{", "\n},{") + "]")


def test_declarations():
    cpp = syntax_trees("#include <graphopt/graphopt.h>\n#include <graphopt/extension.h>\n", "graphopt")
    c = [
        tree
        for prefix in ("graphopt_", "GRAPHOPT_")
        for tree in syntax_trees("#include <graphopt/c_api.h>\n", prefix)
    ]
    lines = [line.replace("graphopt::", "") for tree in cpp + c for line in declarations_in(tree)]
    hold_to("declarations.txt", lines)


def test_symbols(tree):
    """Weak ones do not count: whether an inline function is emitted is up to the compiler."""
    listing = run("nm", "--dynamic", "--defined-only", "--demangle", tree.library)
    names = set(re.findall(r"^\w+ [TDBR] (.*)", listing, re.MULTILINE))
    long_string = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
    hold_to("symbols.txt", sorted(name.replace(long_string, "std::string") for name in names))


def test_flags(tree):
    commands = re.findall(r"^  ([a-z][a-z-]+) ", run(tree.program, "--help"), re.MULTILINE)
    declaration = r"^ {2,12}(?:(-\w),? +)?(--[\w-]+)"
    flags = {
        f"{command} {flag}"
        for command in commands
        for names in re.findall(declaration, run(tree.program, command, "--help"), re.MULTILINE)
        for flag in filter(None, names)
    }
    hold_to("flags.txt", sorted(flags))


@pytest.mark.skipif(not (BUILD_DIR / "python").is_dir(), reason="it needs GRAPHOPT_BUILD_PYTHON")
def test_python():
    script = """if True:
        import collections, graphopt, inspect
        def show(name, item):
            print(name + (str(inspect.signature(item)) if inspect.isfunction(item) else ""))
        for name in graphopt.__all__:
            show(name, item := getattr(graphopt, name))
            ours = [base for base in getattr(item, "__mro__", ()) if base.__module__.startswith("graphopt")]
            for member, value in collections.ChainMap(*map(vars, ours)).items():
                if member == "__init__" or not member.startswith("_"):
                    show(f"{name}.{member}", value)"""
    package = BUILD_DIR / "python"
    lines = run(sys.executable, "-c", script, env={"PYTHONPATH": str(package)}).splitlines()
    hold_to(
        "python.txt",
        sorted(
            re.sub(r"(collections\.abc|typing|graphopt(\._\w+)(\.[a-z]+)?)\.", "", line) for line in lines
        ),
    )
