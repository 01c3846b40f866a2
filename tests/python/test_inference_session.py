"""tests/models compares it with ONNX Runtime's own."""

from types import SimpleNamespace

import numpy as np
import pytest

import graphopt
from text_models import model

TWO_OUTPUTS = model(
    "(float[N,2] x) => (float[N,2] a, bool[N,2] b) { i = Identity(x)  a = Neg(i)  b = IsNaN(x) }"
)
SCALED = model(
    "(float[N,2] x, float gain = {1}) => (float[N,2] y) <float[2] w = {1,2}>"
    "{ p = Mul(x, w)  y = Mul(p, gain) }"
)
FEED = {"x": np.ones((1, 2), np.float32)}


def test_outputs_come_as_they_are_named():
    session = graphopt.InferenceSession(TWO_OUTPUTS)
    assert session.get_inputs() == [graphopt.NodeArg("x", "tensor(float)", ["N", 2])]
    assert [output.type for output in session.get_outputs()] == ["tensor(float)", "tensor(bool)"]
    assert [output.dtype for output in session.run(None, FEED)] == [np.float32, bool]
    assert [output.dtype for output in session.run(["b", "a"], FEED)] == [bool, np.float32]
    with pytest.raises(graphopt.Error, match="no output 'c'"):
        session.run(["c"], FEED)


def test_disabled_optimizers_are_passes():
    with pytest.warns(UserWarning, match="EliminateIdentity"):
        session = graphopt.InferenceSession(TWO_OUTPUTS, disabled_optimizers={"ConvAct", "EliminateIdentty"})
    off = {report.name for report in session.session.inspect().passes if not report.enabled}
    assert "ConvActivationFusion" in off
    assert "EliminateIdentity" not in off


def test_a_provider_is_never_passed_over_in_silence():
    absent = ("CUDAExecutionProvider", {"device_id": 999})
    with pytest.warns(UserWarning, match="next provider") as caught:
        session = graphopt.InferenceSession(
            TWO_OUTPUTS, providers=["TensorrtExecutionProvider", absent, "CPUExecutionProvider"]
        )
    assert len(caught) == 2
    assert session.get_providers() == ["CPUExecutionProvider"]
    with pytest.raises(graphopt.Error, match="cuda"):
        graphopt.InferenceSession(TWO_OUTPUTS, providers=[absent])


def test_initializers_are_replaced_and_fed():
    options = graphopt.SessionOptions()
    options.add_initializer("w", np.float32([5, 7]))
    options.add_free_dimension_override_by_name("N", 1)
    session = graphopt.InferenceSession(SCALED, options)
    assert session.get_inputs() == [graphopt.NodeArg("x", "tensor(float)", [1, 2])]
    assert session.get_overridable_initializers() == [graphopt.NodeArg("gain", "tensor(float)", [])]
    assert session.run(None, FEED)[0].tolist() == [[5, 7]]
    assert session.run(None, {**FEED, "gain": 2})[0].tolist() == [[10, 14]]


def test_no_setting_of_onnx_runtime_s_is_dropped_in_silence():
    def open_with(**settings):
        options = SimpleNamespace(intra_op_num_threads=1, graph_optimization_level=99, **settings)
        return graphopt.InferenceSession(SCALED, options)

    for refused in (
        {"optimized_model_filepath": "out.onnx"},
        {"enable_profiling": True},
        {"add_initializer": id},
    ):
        with pytest.raises(graphopt.Error) as caught:
            open_with(**refused)
        assert caught.value.code == "unsupported"
    with pytest.warns(UserWarning, match="no counterpart of inter_op_num_threads"):
        open_with(inter_op_num_threads=2)
    with pytest.warns(UserWarning, match="no counterpart of use_arena"):
        graphopt.InferenceSession(SCALED, providers=[("CPUExecutionProvider", {"use_arena": 0})])

    options = graphopt.SessionOptions()
    options.backend = "reference"
    with pytest.raises(graphopt.Error, match="backend reference"):
        graphopt.InferenceSession(SCALED, options, ["CPUExecutionProvider"])
