"""The backend that docs/api.md lists builds outside the checkout, and runs its two ops."""

import numpy as np
import onnx
import onnx.parser
from onnx.reference import ReferenceEvaluator

from installed_tree import CXX, STRICT_CXX17, listings, run, run_bare

MODEL = """
    <ir_version: 10, opset_import: ["" : 20]>
    tiny (float[1,3,16,16] x) => (float[1,16,16,16] y) <float half = {0.5}> {
        a = Conv<pads = [1, 1, 1, 1]>(x, w)
        b = LeakyRelu<alpha = 0.25>(a)
        c = Conv(b, v)
        d = Relu(c)
        e = Mul(d, half)
        f = Mul(e, b)
        y = LeakyRelu(f)
    }"""


def test_the_documented_backend_runs_its_ops_and_the_cpu_the_rest(tree, tmp_path):
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(MODEL)
    for name, shape in {"w": (16, 3, 3, 3), "v": (16, 16, 1, 1)}.items():
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(random.standard_normal(shape, dtype=np.float32) / 4, name)
        )
    onnx.save(model, tmp_path / "model.onnx")
    x = random.standard_normal((1, 3, 16, 16), dtype=np.float32)
    np.save(tmp_path / "x.npy", x)
    (example,) = (code for code in listings("docs/api.md", "cpp") if "register_backend" in code)
    (tmp_path / "toy.cpp").write_text(example)

    run(CXX, *STRICT_CXX17, tmp_path / "toy.cpp", "-o", tmp_path / "toy", *tree.pkg_config_flags())
    printed = run_bare(*(tmp_path / name for name in ("toy", "model.onnx", "x.npy", "y.npy")))

    steps = [line.split(maxsplit=1) for line in printed.splitlines() if not line.startswith("Reorder")]
    assert [(op, kernel if kernel.startswith("toy:") else "cpu") for op, kernel in steps] == [
        ("Conv", "cpu"),
        ("LeakyRelu", "toy:leaky"),
        ("Conv+Relu", "cpu"),
        ("Mul", "toy:scale"),
        ("Mul", "cpu"),
        ("LeakyRelu", "toy:leaky"),
    ]
    (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=1e-4)
