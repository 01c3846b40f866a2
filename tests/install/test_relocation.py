"""The moved tree refers to nothing outside itself but the system's C and C++ runtime."""

import re
import sys
from pathlib import Path

import numpy as np
from onnx.reference import ReferenceEvaluator

from installed_tree import BUILD_DIR, CHECKOUT, libraries_loaded_by, run, run_bare

RUNTIME = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+))(-[\d.]+)?\.so")
BUILD_TIME_FOLDERS = [CHECKOUT, BUILD_DIR, Path(sys.prefix)]


def dynamic_entries(binary, tag):
    return re.findall(rf"\((?:{tag})\).*\[(.*)\]", run("readelf", "--dynamic", binary))


def test_run_paths_stay_inside_the_tree(tree):
    for binary in [tree.program, tree.library, *tree.bundled_libraries]:
        for run_path in dynamic_entries(binary, "RPATH|RUNPATH"):
            for entry in run_path.split(":"):
                assert entry.startswith("$ORIGIN"), binary
                assert Path(entry.replace("$ORIGIN", str(binary.parent))).resolve().is_relative_to(tree.root)


def test_links_stay_inside_the_tree(tree):
    links = [path for path in tree.root.rglob("*") if path.is_symlink()]
    assert tree.library in links
    for link in links:
        assert link.resolve(strict=True).is_relative_to(tree.root)


def test_text_files_name_no_former_place(tree):
    contents = {path: path.read_bytes() for path in tree.root.rglob("*") if path.is_file()}
    texts = {
        path: content.decode() for path, content in contents.items() if not content.startswith(b"\x7fELF")
    }
    assert {".h", ".cmake", ".pc"} <= {path.suffix for path in texts}
    for path, text in texts.items():
        for folder in [*BUILD_TIME_FOLDERS, tree.installed_at]:
            assert str(folder) not in text, path


def test_bundled_libraries_have_private_sonames(tree):
    assert tree.bundled_libraries
    for library in tree.bundled_libraries:
        assert library.name.startswith("libgraphopt-")
        assert dynamic_entries(library, "SONAME") == [library.name]


def test_a_run_loads_only_the_tree_and_the_systems_runtime(tree, model, tmp_path):
    np.save(tmp_path / "input.npy", np.zeros((1, 3, 640, 640), np.float32))
    loaded = libraries_loaded_by(tree.program, "run", model, "--input", tmp_path / "input.npy")

    assert tree.library.resolve() in loaded
    for library in loaded:
        if not library.is_relative_to(tree.root):
            assert RUNTIME.match(library.name), library
            assert not any(library.is_relative_to(folder) for folder in BUILD_TIME_FOLDERS), library


def test_the_program_computes_the_right_numbers(tree, model, tmp_path):
    images = np.random.default_rng(1).standard_normal((1, 3, 640, 640), dtype=np.float32)
    np.save(tmp_path / "input.npy", images)
    run_bare(tree.program, "run", model, "--input", tmp_path / "input.npy", "--output-dir", tmp_path)

    (expected,) = ReferenceEvaluator(str(model)).run(None, {"images": images})
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), expected, atol=1e-4)
