import shutil

import numpy as np
import onnx
import onnx.parser
import pytest

from installed_tree import BUILD_DIR, CMAKE, InstalledTree, first_listing, run


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    """graphopt installed into one folder, and then moved to another at a different depth."""
    folder = tmp_path_factory.mktemp("tree")
    tree = InstalledTree(root=folder / "moved" / "elsewhere", installed_at=folder / "original")
    run(CMAKE, "--install", BUILD_DIR, "--prefix", tree.installed_at)
    tree.root.parent.mkdir()
    tree.installed_at.rename(tree.root)
    yield tree
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The README's first C++ block, as a file."""
    source = tmp_path_factory.mktemp("example") / "example.cpp"
    source.write_text(first_listing("README.md"))
    return source


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A convolution, so that a run reaches oneDNN."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20]>
        tiny (float[1,3,640,640] images) => (float[1,8,320,320] features) {
            convolved = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(images, weight)
            features = Relu(convolved)
        }""")
    weight = np.random.default_rng(0).standard_normal((8, 3, 3, 3), dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "weight"))
    path = tmp_path_factory.mktemp("model") / "tiny.onnx"
    onnx.save(model, path)
    return path
