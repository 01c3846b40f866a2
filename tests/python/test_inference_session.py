"""tests/models compares it with ONNX Runtime's own."""

import numpy as np
import pytest

import graphopt
from text_models import model

TWO_OUTPUTS = model(
    "(float[N,2] x) => (float[N,2] a, bool[N,2] b) { i = Identity(x)  a = Neg(i)  b = IsNaN(x) }"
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
