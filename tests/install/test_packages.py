"""Each way to get graphopt runs ResNet-50 outside the checkout."""

import os
import shutil
import sys
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

from installed_tree import BUILD_DIR, CHECKOUT, CMAKE, CXX, HERE, InstalledTree, first_listing, run, run_bare

sys.path.append(str(CHECKOUT / "models"))

from catalog import INPUT_NAME
from demo_resnet import build_resnet50, seeded_weights

BUNDLED = {
    "onednn",
    "libonnx",
    "libprotobuf",
    "libabseil",
    "libhwy",
    "fmt",
    "libpng",
    "libjpeg-turbo",
    "libzlib",
    "libtiff",
    "libwebp-base",
    "miniz",
    "openjpeg",
}
COMPILED_IN = {"cli11", "nlohmann_json", "toml11", "xxhash", "pocketfft"}


@dataclass(frozen=True)
class ResNet:
    model: Path
    image: Path
    expected: np.ndarray

    def check_program(self, program, folder):
        run_bare(program, "run", self.model, "--input", self.image, "--output-dir", folder)
        self.check_result(folder / "output_0.npy")

    def check_result(self, file):
        assert np.linalg.norm(np.load(file) - self.expected) < 1e-3 * np.linalg.norm(self.expected)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    model, image = folder / "resnet50.onnx", folder / "image.npy"
    onnx.save(build_resnet50(seeded_weights()), model)
    np.save(image, np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32))
    plain = ["--backend", "reference", "--passes", "none", "--output-dir", folder]
    run(BUILD_DIR / "bin" / "graphopt", "run", model, "--input", image, *plain)
    yield ResNet(model, image, np.load(folder / "output_0.npy"))
    shutil.rmtree(folder)


@pytest.fixture
def folder(tmp_path):
    """pytest would keep it, and these are large."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The URL of a git repository with the checkout's files as they are now."""
    folder = tmp_path_factory.mktemp("repository")
    run("git", "init", "--initial-branch=main", folder)
    git = [
        "git",
        f"--git-dir={folder}/.git",
        f"--work-tree={CHECKOUT}",
        "-c",
        "user.name=test",
        "-c",
        "user.email=",
    ]
    run(*git, "add", "--all", cwd=CHECKOUT)
    run(*git, "commit", "--message=All files")
    return folder.as_uri()


def cpack(generator, suffix, folder):
    run(
        Path(CMAKE).with_name("cpack"),
        "--config",
        BUILD_DIR / "CPackConfig.cmake",
        "-G",
        generator,
        "-B",
        folder,
    )
    (package,) = folder.glob(f"graphopt*{suffix}")
    return package


def check_licences(root):
    documents = root / "share" / "doc" / "graphopt"
    assert "Apache License" in (documents / "LICENSE").read_text()
    texts = [
        file for file in (documents / "licences").rglob("*") if file.is_file() and file.stat().st_size > 200
    ]
    credited = {file.relative_to(documents / "licences").parts[0].rsplit("-", 1)[0] for file in texts}
    assert credited >= BUNDLED | COMPILED_IN
    return credited


def check_tree(root, resnet, folder):
    tree = InstalledTree(root, root)
    assert "[libgraphopt.so.1]" in run("readelf", "--dynamic", tree.library)
    check_licences(root)
    resnet.check_program(tree.program, folder)
    run(CXX, HERE / "classify.cpp", "-o", folder / "app", *tree.pkg_config_flags())
    run_bare(folder / "app", resnet.model, resnet.image, folder / "app.npy")
    resnet.check_result(folder / "app.npy")


def check_pip_install(requirement, resnet, folder, *options):
    run(sys.executable, "-m", "venv", "--system-site-packages", folder / "venv")
    programs = folder / "venv" / "bin"
    run(programs / "python", "-m", "pip", "install", *options, requirement, env=os.environ, cwd=folder)
    resnet.check_program(programs / "graphopt", folder)
    script = f"""if True:
        import sys, graphopt, numpy as np
        assert graphopt.__file__.startswith(sys.prefix)
        model, image, result = sys.argv[1:]
        np.save(result, graphopt.Session(model).run({{{INPUT_NAME!r}: np.load(image)}})[0])"""
    run_bare(programs / "python", "-c", script, resnet.model, resnet.image, folder / "python.npy")
    resnet.check_result(folder / "python.npy")
    assert "nanobind" in check_licences(next(folder.glob("venv/lib/*/site-packages/graphopt")))


@pytest.mark.packages
def test_archive(resnet, folder):
    archive = cpack("TGZ", ".tar.gz", folder)
    with tarfile.open(archive) as contents:
        contents.extractall(folder / "unpacked", filter="data")
    check_tree(folder / "unpacked" / archive.name.removesuffix(".tar.gz"), resnet, folder)


@pytest.mark.packages
@pytest.mark.skipif(not shutil.which("dpkg"), reason="it needs dpkg")
def test_deb(resnet, folder):
    package = cpack("DEB", ".deb", folder)
    run("dpkg-deb", "--extract", package, folder / "root")
    assert "libc6 (>= 2." in run("dpkg-deb", "--field", package, "Depends")
    check_tree(folder / "root" / "usr", resnet, folder)


@pytest.mark.packages
def test_wheel(resnet, folder):
    run(CHECKOUT / "cmake" / "install" / "build-wheel", sys.executable, folder, env=os.environ)
    (wheel,) = folder.glob("*.whl")
    assert "-manylinux_" in wheel.name
    files = ("py.typed", "_core.pyi", "_ort/site/onnxruntime.py", "lib/libgraphopt_ort_provider.so")
    assert {f"graphopt/{name}" for name in files} <= set(zipfile.ZipFile(wheel).namelist())
    check_pip_install(wheel, resnet, folder, "--no-index")


@pytest.mark.from_source
def test_pip_from_git(repository, resnet, folder):
    check_pip_install(f"git+{repository}", resnet, folder)


def configure_parent(folder, url):
    """docs/building.md's project, which also fails if graphopt has changed one of its variables."""
    project = first_listing("docs/building.md", "cmake").replace("<graphopt's git URL>", url)
    line = "FetchContent_MakeAvailable(graphopt)\n"
    watch = f"include({HERE / 'watch_variables.cmake'})\nnote_variables()\n{line}compare_variables()\n"
    assert line in project
    (folder / "CMakeLists.txt").write_text(project.replace(line, watch))
    shutil.copy(HERE / "classify.cpp", folder / "app.cpp")
    run(CMAKE, "-S", folder, "-B", folder / "build", "-DCMAKE_BUILD_TYPE=Debug", env=os.environ)


def test_fetch_content_leaves_the_parent_s_settings_alone(repository, folder):
    configure_parent(folder, repository)
    targets = run(CMAKE, "--build", folder / "build", "--target", "help")
    assert "graphopt_build" in targets
    assert "_tests" not in targets


@pytest.mark.from_source
def test_fetch_content(repository, resnet, folder):
    configure_parent(folder, repository)
    run(CMAKE, "--build", folder / "build", env=os.environ)
    run_bare(folder / "build" / "app", resnet.model, resnet.image, folder / "app.npy")
    resnet.check_result(folder / "app.npy")
    assert "Bundling" not in run(CMAKE, "--build", folder / "build", env=os.environ)
