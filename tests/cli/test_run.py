from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from command import failure, first_output, graphopt, graphopt_json, row_of
from tiny_models import conv_block, conv_block_result, difference_and_sum, identity, npy, pb, random

A = random(2, 3, seed=1)
B = random(2, 3, seed=2)


def test_writes_the_outputs_in_the_models_order():
    table = graphopt("run", difference_and_sum(), "--input", npy("a.npy", A), pb("b.pb", B), "-o", "new/out")
    np.testing.assert_array_equal(np.load("new/out/output_0.npy"), A - B, strict=True)
    np.testing.assert_array_equal(np.load("new/out/output_1.npy"), A + B, strict=True)
    assert row_of(table, "sum")[-1] == "new/out/output_1.npy"


def test_writes_named_tensor_protos():
    inputs = ["-i", npy("a.npy", A), "-i", npy("b.npy", B)]
    result = graphopt_json("run", difference_and_sum(), *inputs, "-o", "out", "--output-format", "pb")
    assert [output["file"] for output in result["outputs"]] == ["out/output_0.pb", "out/output_1.pb"]
    tensor = onnx.load_tensor("out/output_1.pb")
    assert tensor.name == "sum"
    np.testing.assert_array_equal(numpy_helper.to_array(tensor), A + B, strict=True)


@pytest.mark.parametrize(
    ("names", "inputs"),
    [
        (("a", "b"), ["b=second.npy", "a=first.npy"]),
        (("a", "b"), ["second.npy", "a=first.npy"]),
        (("a", "b"), ["lr=0.1.npy", "second.npy"]),
        (("a", "b"), ["b=second.npy", "a=lr=0.1.npy"]),
        (("k", "k=v"), ["k=v=second.npy", "k=first.npy"]),
        (("onnx::Sub_0", "/ü, [1]"), ["/ü, [1]=second.npy", "onnx::Sub_0=first.npy"]),
    ],
)
def test_files_find_their_inputs(names, inputs):
    npy("first.npy", A)
    npy("lr=0.1.npy", A)
    npy("second.npy", B)
    np.testing.assert_array_equal(first_output(difference_and_sum(names=names), "--input", *inputs), A - B)


def test_the_model_may_end_the_command_line():
    table = graphopt("run", "--input", npy("a.npy", A), identity([2, 3]))
    assert row_of(table, "y")[1] == "float32[2,3]"


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--backend reference",
        "--passes none",
        "--passes ConvBNFusion --threads 1",
        "--disable ConvBNFusion --threads 3 --verify-passes",
        "--dim batch=3 --precision fp32 --cache-dir cache",
    ],
)
def test_shared_options_keep_the_result(options):
    x = random(3, 3, 8, 8)
    y = first_output(conv_block(batch="batch"), "--input", npy("x.npy", x), *options.split())
    np.testing.assert_allclose(y, conv_block_result(x), atol=1e-5)


@pytest.mark.parametrize(
    "code", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
)
def test_reads_big_endian_fortran_arrays_of_every_type(code):
    x = np.arange(24).reshape(2, 3, 4).astype(code)
    stored = np.asfortranarray(x.astype(x.dtype.newbyteorder(">")))
    y = first_output(identity(x.shape, x.dtype), "--input", npy("x.npy", stored))
    np.testing.assert_array_equal(y, x, strict=True)


@pytest.mark.parametrize(("version", "shape"), [((1, 0), ()), ((2, 0), (5,)), ((3, 0), (0, 3))])
def test_reads_every_format_version_and_odd_shapes(version, shape):
    x = random(*shape)
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, x, version)
    np.testing.assert_array_equal(first_output(identity(shape), "--input", "x.npy"), x, strict=True)


def test_summarizes_the_finite_elements():
    arguments = ["run", identity([5]), "--input", npy("x.npy", np.float32([1, np.nan, 8, -3, np.inf]))]
    assert graphopt_json(*arguments)["outputs"] == [
        {
            "name": "y",
            "type": "float32",
            "shape": [5],
            "min": -3,
            "max": 8,
            "mean": 2,
            "argmax": 2,
            "non_finite": 2,
            "file": None,
        }
    ]
    assert graphopt(*arguments).splitlines() == [
        "Output  Type        Min  Max  Mean  Argmax  Not finite  Values",
        "------  ----------  ---  ---  ----  ------  ----------  ------------------",
        "y       float32[5]   -3    8     2       2           2  1, nan, 8, -3, ...",
    ]
    assert not list(Path().glob("output_*"))


@pytest.mark.parametrize("x", [np.float32([]), np.array(["a", "b"], object), np.complex64([1j])])
def test_some_tensors_have_no_statistics(x):
    [output] = graphopt_json("run", identity(x.shape, x.dtype), "--input", pb("x.pb", x))["outputs"]
    assert [output[field] for field in ("min", "max", "mean", "argmax")] == [None] * 4


@pytest.mark.parametrize(
    ("name", "bits"),
    [
        ("FLOAT8E4M3FN", 8),
        ("FLOAT8E4M3FNUZ", 8),
        ("FLOAT8E5M2", 8),
        ("FLOAT8E5M2FNUZ", 8),
        ("FLOAT8E8M0", 8),
        ("INT8", 8),
        ("FLOAT4E2M1", 4),
        ("INT4", 4),
        ("UINT4", 4),
        ("INT2", 2),
        ("UINT2", 2),
    ],
)
def test_summarizes_every_bit_pattern_of_the_narrow_types(name, bits):
    x = np.arange(2**bits, dtype=np.uint8).view(helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name)))
    values = x.astype(np.float64)
    finite = values[np.isfinite(values)]
    [output] = graphopt_json("run", identity(x.shape, x.dtype), "--input", pb("x.pb", x))["outputs"]
    assert (output["min"], output["max"]) == (finite.min(), finite.max())
    assert output["mean"] == pytest.approx(finite.mean())
    assert output["non_finite"] == values.size - finite.size


def test_strings_need_the_pb_format():
    x = pb("x.pb", np.array(["a"], object))
    assert ".pb" in failure("run", identity([1], object), "--input", x, "--output-dir", "out")


def test_names_an_output_folder_that_cannot_be_made():
    assert "a.npy/out" in failure("run", identity([2, 3]), "--input", npy("a.npy", A), "-o", "a.npy/out")
