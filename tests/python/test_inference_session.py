"""tests/models compares it with ONNX Runtime's own."""

import json
import os
import pickle
import queue
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import graphopt
from graphopt._ort import errors, settings
from text_models import ENDLESS, model

TWO_OUTPUTS = model(
    "(float[N,2] x) => (float[N,2] a, bool[N,2] b) { i = Identity(x)  a = Neg(i)  b = IsNaN(x) }"
)
SCALED = model(
    "(float[N,2] x, float gain = {1}) => (float[N,2] y) <float[2] w = {1,2}>"
    "{ p = Mul(x, w)  y = Mul(p, gain) }"
)
CPU = "CPUExecutionProvider"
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
    with pytest.warns(UserWarning, match="cuda"):
        assert graphopt.InferenceSession(TWO_OUTPUTS, providers=[absent]).get_provider_options() == {CPU: {}}
    with pytest.raises(graphopt.Error, match="cuda"):
        graphopt.InferenceSession(TWO_OUTPUTS, providers=[absent], enable_fallback=0)


def test_every_provider_that_is_listed_starts():
    for provider in graphopt.get_available_providers():
        session = graphopt.InferenceSession(TWO_OUTPUTS, providers=[provider], enable_fallback=0)
        assert session.get_providers()[0] == provider


def test_initializers_are_replaced_and_fed():
    options = graphopt.SessionOptions()
    options.add_initializer("w", np.float32([5, 7]))
    options.add_free_dimension_override_by_name("N", 1)
    session = graphopt.InferenceSession(SCALED, options)
    assert session.get_inputs() == [graphopt.NodeArg("x", "tensor(float)", [1, 2])]
    assert session.get_overridable_initializers() == [graphopt.NodeArg("gain", "tensor(float)", [])]
    assert session.run(None, FEED)[0].tolist() == [[5, 7]]
    assert session.run(None, {**FEED, "gain": 2})[0].tolist() == [[10, 14]]


def test_declared_names_and_descriptions_are_given():
    proto = onnx.load_from_string(model("(float[N,2] x) => (int64[2,found] y) { y = NonZero(x) }"))
    proto.graph.doc_string = "Finds them"
    session = graphopt.InferenceSession(proto.SerializeToString())
    assert session.get_outputs() == [graphopt.NodeArg("y", "tensor(int64)", [2, "found"])]
    assert session.get_modelmeta().graph_description == "Finds them"


def test_failures_have_onnx_runtime_s_types(tmp_path):
    session = graphopt.InferenceSession(SCALED)
    for expected, fail in (
        (errors.NoSuchFile, lambda: graphopt.InferenceSession(tmp_path / "absent.onnx")),
        (errors.InvalidProtobuf, lambda: graphopt.InferenceSession(SCALED[:-9])),
        (
            errors.NotImplemented,
            lambda: graphopt.InferenceSession(model("(float x) => (float y) { y = No(x) }")),
        ),
        (errors.InvalidArgument, lambda: session.run(None, {"x": np.ones((1, 3), np.float32)})),
        (ValueError, lambda: session.run(None, {})),
    ):
        with pytest.raises(expected) as caught:
            fail()
        assert isinstance(pickle.loads(pickle.dumps(caught.value)), graphopt.Error)


@pytest.mark.parametrize(
    ("level", "expected"),
    [("DISABLE_ALL", 0), ("ENABLE_BASIC", 1), ("ENABLE_EXTENDED", 2), ("ENABLE_ALL", 3)],
)
def test_each_level_has_more_passes(level, expected):
    options = graphopt.SessionOptions()
    options.add_session_config_entry("optimization.disable_specified_optimizers", "EliminateIdentity")
    options.graph_optimization_level = graphopt.GraphOptimizationLevel[f"ORT_{level}"]
    passes = graphopt.InferenceSession(SCALED, options).session.options.passes
    marks = ["ConstantFolding", "GeluFusion", "NchwcTransformer", "EliminateIdentity"]
    assert [name for name in marks if name in passes] == marks[:expected]


def test_dimensions_are_pinned_by_denotation_and_unknown_ones_are_passed_over():
    proto = onnx.load_from_string(SCALED)
    proto.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = graphopt.SessionOptions()
    options.add_free_dimension_override_by_denotation("DATA_BATCH", 5)
    options.add_free_dimension_override_by_name("of another model", 1)
    assert graphopt.InferenceSession(proto.SerializeToString(), options).get_inputs()[0].shape == [5, 2]
    with pytest.raises(graphopt.Error, match="only an InferenceSession"):
        graphopt.Session(SCALED, options)


def test_the_optimized_model_and_the_profile_are_written(tmp_path):
    options = graphopt.SessionOptions()
    options.optimized_model_filepath = tmp_path / "optimized.onnx"
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "trace")
    session, other = (graphopt.InferenceSession(TWO_OUTPUTS, options) for _ in range(2))
    session.run(None, FEED)

    assert {node.op_type for node in onnx.load(tmp_path / "optimized.onnx").graph.node} == {"Neg", "IsNaN"}
    events = json.loads(Path(session.end_profiling()).read_text())
    assert {event["args"].get("op_name", event["name"]) for event in events} == {"model_run", "Neg", "IsNaN"}
    assert json.loads(Path(other.end_profiling()).read_text()) == []
    assert len(list(tmp_path.glob("trace_*.json"))) == 2


def test_terminate_stops_a_run_in_any_thread_until_it_is_cleared():
    session, options = graphopt.InferenceSession(model(ENDLESS)), graphopt.RunOptions()
    feed, answers = {"x": np.ones(1, np.float32)}, queue.Queue()
    session.run_async(None, feed, lambda *answer: answers.put(answer), "mine", options)
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(errors.Fail, match="cancelled"):
        session.run(None, feed, options)
    results, user_data, message = answers.get(timeout=60)
    assert (results, user_data, "cancelled" in message) == ([], "mine", True)

    options.terminate = False
    graphopt.InferenceSession(SCALED).run_async(
        ["y"], FEED, lambda *answer: answers.put(answer), None, options
    )
    assert answers.get(timeout=60)[0][0].tolist() == [[1, 2]]


def test_a_binding_reads_and_writes_the_callers_memory():
    session = graphopt.InferenceSession(TWO_OUTPUTS)
    x, a = np.float32([[1, np.nan]]), np.zeros((1, 2), np.float32)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("b")
    binding.bind_output("a", "cpu", 0, onnx.TensorProto.FLOAT, a.shape, a.ctypes.data)
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu()[0].tolist() == [[False, True]]
    assert (a[0, 0], binding.get_outputs()[1].data_ptr()) == (-1, a.ctypes.data)

    value = graphopt.OrtValue.ortvalue_from_shape_and_type([1, 2], np.float32)
    binding.bind_ortvalue_input("x", value)
    value.update_inplace(np.float32([[3, 4]]))
    session.run_with_iobinding(binding)
    assert a.tolist() == [[-3, -4]]
    (result,) = session.run_with_ort_values(["a"], {"x": value})
    assert (result.data_type(), result.shape(), result.numpy().tolist()) == (
        "tensor(float)",
        [1, 2],
        a.tolist(),
    )
    with pytest.raises(errors.InvalidArgument, match="cannot replace"):
        value.update_inplace(np.zeros(2, np.float32))


class Labelled(graphopt.InferenceSession):
    def __init__(self, options):
        super().__init__(SCALED, options)
        self.label = "mine"


def test_a_subclass_survives_a_pickle_with_its_options():
    options = graphopt.SessionOptions()
    options.add_initializer("w", np.float32([5, 7]))
    options.intra_op_num_threads, options.enable_mem_pattern = 1, False
    options.passes.disable("ConstantFolding")
    session = pickle.loads(pickle.dumps(Labelled(options)))
    assert (session.label, session.session.threads) == ("mine", 1)
    assert session.run(None, FEED)[0].tolist() == [[5, 7]]
    assert not session.get_session_options().enable_mem_pattern
    assert "ConstantFolding" not in session.session.options.passes


def test_no_setting_is_dropped_in_silence():
    options = graphopt.SessionOptions()
    for refuse in (
        lambda: options.register_custom_ops_library("ops.so"),
        lambda: options.add_session_config_entry("session.disable_cpu_ep_fallback", "1"),
        lambda: graphopt.InferenceSession(SCALED, SimpleNamespace(add_initializer=id)),
    ):
        with pytest.raises(errors.NotImplemented):
            refuse()
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    with pytest.warns(UserWarning, match=r"session\.novelty"):
        options.add_session_config_entry("session.novelty", "1")
    with pytest.warns(UserWarning, match="gpu_mem_limit"):
        graphopt.InferenceSession(SCALED, providers=[(CPU, {"gpu_mem_limit": 1, "use_arena": 0})])
    options.backend = "reference"
    with pytest.raises(graphopt.Error, match="backend reference"):
        graphopt.InferenceSession(SCALED, options, [CPU])


def test_the_table_of_settings_is_up_to_date():
    def listed(names):
        return ", ".join(f"`{name}`" for name in names)

    refused = {
        **settings.REFUSED_FOR_SESSIONS,
        **settings.REFUSED_FOR_RUNS,
        **settings.REFUSED_FOR_PROVIDERS,
        **{f"{key}={value or '*'}": advice for key, (value, advice) in settings.REFUSED_ENTRIES.items()},
    }
    rows = [
        *((f"`{name}`", f"obeyed: {effect}") for name, effect in settings.OBEYED.items()),
        (listed({**settings.ACCEPTED_FOR_SESSIONS, **settings.ACCEPTED_FOR_RUNS}), "accepted"),
        ("entries that start with " + listed(settings.ACCEPTED_ENTRIES), "accepted"),
        ("provider options that start with " + listed(settings.ACCEPTED_FOR_PROVIDERS), "accepted"),
        *((f"`{name}`", f"refused: {advice}") for name, advice in refused.items()),
    ]
    table = (
        "\n| Setting | Is |\n|---|---|\n" + "".join(f"| {name} | {fate} |\n" for name, fate in rows) + "\n"
    )
    page = Path(__file__).parents[2] / "docs" / "onnxruntime.md"
    before, start, rest = page.read_text().partition("make test -->\n")
    fresh = before + start + table + rest[rest.index("<!-- End") :]
    if "GRAPHOPT_WRITE_DOCS" in os.environ:
        page.write_text(fresh)
    assert page.read_text() == fresh
