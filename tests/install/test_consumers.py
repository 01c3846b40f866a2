"""Programs outside the checkout build against the moved tree, and run with no environment variable set."""

import shutil
from pathlib import Path

import pytest

from installed_tree import CMAKE, CXX, HERE, STRICT_CXX17, libraries_loaded_by, run, run_bare

OPENCV = Path("/usr/include/opencv4/opencv2/dnn")


@pytest.fixture(scope="module")
def example_object(tree, example):
    output = example.with_suffix(".o")
    run(CXX, *STRICT_CXX17, "-c", example, "-o", output, *tree.pkg_config_flags())
    return output


@pytest.fixture(scope="module")
def dlopen_host(tmp_path_factory):
    host = tmp_path_factory.mktemp("host") / "host"
    run(CXX, *STRICT_CXX17, HERE / "dlopen_host.cpp", "-o", host, "-ldl")
    return host


def test_example_through_find_package(tree, example, model, tmp_path):
    project = shutil.copytree(HERE / "consumer", tmp_path / "project")
    shutil.copy(example, project)
    build = tmp_path / "build"
    run(CMAKE, "-S", project, "-B", build, f"-DCMAKE_PREFIX_PATH={tree.root}", f"-DCMAKE_CXX_COMPILER={CXX}")
    commands = run(CMAKE, "--build", build, "--verbose")

    assert "-std=c++17" in commands
    assert run_bare(build / "example", model)
    assert tree.library.resolve() in libraries_loaded_by(build / "example", model)


def test_example_through_pkg_config(tree, example_object, model, tmp_path):
    program = tmp_path / "example"
    run(CXX, example_object, "-o", program, *tree.pkg_config_flags())

    assert run_bare(program, model)
    assert tree.library.resolve() in libraries_loaded_by(program, model)


def test_a_hosts_own_copy_of_a_dependency_is_not_called(tree, example_object, model, tmp_path):
    program = tmp_path / "example"
    run(CXX, example_object, HERE / "rival_symbols.cpp", "-rdynamic", "-o", program, *tree.pkg_config_flags())

    assert run_bare(program, model)


def test_library_loads_after_the_systems_libstdcxx(tree, dlopen_host):
    assert tree.library.resolve() in libraries_loaded_by(dlopen_host, tree.library)


def test_plugin_runs_a_model_after_the_systems_libstdcxx(tree, dlopen_host, example, model, tmp_path):
    plugin = tmp_path / "example.so"
    run(CXX, *STRICT_CXX17, "-shared", "-fPIC", example, "-o", plugin, *tree.pkg_config_flags())

    assert run_bare(dlopen_host, plugin, model)


@pytest.mark.skipif(not OPENCV.is_dir(), reason="it needs Debian's libopencv-dnn-dev")
def test_beside_the_systems_opencv_and_protobuf_in_either_order(tree, model, tmp_path):
    ours, theirs = tree.pkg_config_flags(), ["-lopencv_dnn", "-lopencv_core"]
    run(
        CXX, "-c", HERE / "beside_opencv.cpp", "-isystem", OPENCV.parents[1], *ours, "-o", tmp_path / "host.o"
    )
    for libraries in (ours + theirs, theirs + ours):
        run(CXX, tmp_path / "host.o", "-o", tmp_path / "host", *libraries)
        loaded = {library.name.split(".")[0] for library in libraries_loaded_by(tmp_path / "host", model)}
        assert {"libprotobuf", "libgraphopt-protobuf"} <= loaded
