"""ONNX Runtime's own option objects, given to graphopt.InferenceSession."""

import subprocess
import sys

import numpy as np
import onnx
import onnx.parser
import pytest

import graphopt
from telemetry import import_without_telemetry

ort = import_without_telemetry("onnxruntime")

MODEL = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    model (float[N,2] x, float[1] shift) => (float[N,2] y)
    <float[2] w = {1,2}, int64[1] k = {1}, float[1] shift = {0}> {
        f = Cast<to=1>(k)  a = Mul(x, w)  b = Mul(a, f)  y = Add(b, shift) }""")
BYTES = MODEL.SerializeToString()
FEED = {"x": np.ones((3, 2), np.float32)}
W, K = np.float32([5, 7]), np.int64([2])


def as_value(array):
    return ort.OrtValue.ortvalue_from_numpy(array)


@pytest.mark.parametrize("form", ["bytes", "onnx", "compiled"])
def test_added_initializers_and_dimensions_are_obeyed(form, tmp_path):
    onnx.save(MODEL, tmp_path / "onnx")
    subprocess.run(
        [sys.executable, "-m", "graphopt", "compile", "onnx", "-o", "compiled"], cwd=tmp_path, check=True
    )
    options, values = (
        ort.SessionOptions(),
        {"w": as_value(W), "k": as_value(K), "of another model": as_value(W)},
    )
    for name, value in values.items():
        options.add_initializer(name, value)
    options.add_free_dimension_override_by_name("N", 3)
    options.intra_op_num_threads = 2

    session = graphopt.InferenceSession(BYTES if form == "bytes" else tmp_path / form, options)
    assert session.run(None, FEED)[0].tolist() == 3 * [[10, 14]]
    assert session.get_inputs()[0].shape == [3, 2]
    assert options.intra_op_num_threads == session.session.threads == 2
    assert options.graph_optimization_level == ort.GraphOptimizationLevel.ORT_ENABLE_ALL


def test_external_initializers_are_refused(tmp_path):
    model = onnx.load_from_string(BYTES)
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([1, 2]), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="data", size_threshold=0)
    plain, values, files = (ort.SessionOptions() for _ in range(3))
    assert graphopt.InferenceSession(tmp_path / "m.onnx", plain).run(None, FEED)[0].tolist() == 3 * [[1, 2]]

    value, contents = as_value(W), W.tobytes()
    values.add_external_initializers(["w"], [value])
    files.add_external_initializers_from_files_in_memory(["data"], [contents], [len(contents)])
    for options in (values, files):
        with pytest.raises(graphopt.Error, match="external initializers"):
            graphopt.InferenceSession(tmp_path / "m.onnx", options)


def test_configuration_entries_name_passes():
    options = ort.SessionOptions()
    options.add_session_config_entry("optimization.disable_specified_optimizers", "ConstantFolding")
    assert "ConstantFolding" not in graphopt.InferenceSession(BYTES, options).session.options.passes


def test_an_active_adapter_is_refused(tmp_path):
    stored, adapter, options = ort.AdapterFormat(), ort.LoraAdapter(), ort.RunOptions()
    session = graphopt.InferenceSession(BYTES)
    assert session.run(None, FEED, options)[0].tolist() == 3 * [[1, 2]]
    shift = np.float32([1])
    stored.set_parameters({"shift": as_value(shift)})
    stored.export_adapter(str(tmp_path / "adapter"))
    adapter.Load(str(tmp_path / "adapter"))
    options.add_active_adapter(adapter)
    with pytest.raises(graphopt.Error, match="adapter"):
        session.run(None, FEED, options)
