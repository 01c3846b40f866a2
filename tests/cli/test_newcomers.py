"""What a user of ONNX Runtime tries first."""

import json

import numpy as np
import onnx
import onnx.parser
import pytest

from command import call, failure, graphopt, graphopt_json, row_of


def saved(graph):
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "other": 1]> model '
    onnx.save(onnx.parser.parse_model(header + graph), "model.onnx")
    return "model.onnx"


SUM = "(float[batch,3] a, float[batch,3] b) => (float[batch,3] y) { y = Add(a, b) }"


def test_a_free_batch_is_one_unless_a_given_input_has_another():
    np.save("a.npy", np.zeros((4, 3), np.float32))
    output, messages = call("bench", saved(SUM), "--runs", 1, "--json", status=0)
    assert [each["shape"] for each in json.loads(output)["inputs"]] == 2 * [[1, 3]]
    assert "batch dimension is taken as 1" in messages
    report = graphopt_json("bench", "model.onnx", "--runs", 1, "-i", "a=a.npy")
    assert [each["shape"] for each in report["inputs"]] == 2 * [[4, 3]]


def test_every_other_free_dimension_is_named_at_once():
    model = saved("(float[N,h,w] a, float[N,?] b) => (float[N,h,w] y) { y = Neg(a) }")
    assert "--dim h=N --dim w=N --shape b=NxN" in failure("bench", model)


def test_an_unsupported_model_is_described():
    model = saved("(float[1] x) => (float[1] y) { a = Neg(x)  b = other.Thing(a)  y = Neg(b) }")
    table, _ = call("inspect", model, status=1)
    assert (row_of(table, "Neg")[1:], row_of(table, "other.Thing")[1:]) == (["2", "yes"], ["1", "no"])


def test_reports_are_short_unless_all_is_asked_for():
    steps = "".join(f"t{i + 1} = Softmax<axis={i % 2}>(t{i})  " for i in range(30))
    model = saved(f"(float[4,4] t0) => (float[4,4] t30) {{ {steps} }}")
    assert "GeluFusion" not in graphopt("inspect", model)
    assert "GeluFusion" in graphopt("inspect", model, "--all")
    short, whole = (graphopt("profile", model, "--runs", 1, *flags) for flags in ((), ("--all",)))
    assert (short.count("float32[4,4]"), whole.count("float32[4,4]")) == (21, 31)
    assert short.index("in 30 steps") < short.index("Softmax")


def test_winograd_names_all_of_its_forms():
    weights = ", ".join(map(str, np.random.default_rng(1).normal(size=64 * 64 * 9).round(2)))
    filters = f"<float[64,64,3,3] w = {{{weights}}}>"
    model = saved(f"(float[1,64,56,56] x) => (float[1,64,54,54] y) {filters} {{ y = Conv(x, w) }}")
    assert "winograd" in graphopt("inspect", model)
    assert "winograd" not in graphopt("inspect", model, "--forbid-algorithm", "winograd")


@pytest.mark.parametrize("level", ["basic", "extended", "all"])
def test_its_levels_are_presets(level):
    assert "agrees" in call("verify", saved(SUM), "--passes", level, status=0)[0]


def test_run_takes_and_writes_sequences_and_maps():
    model = saved("""(seq(float[?]) s) => (seq(float[?]) longer, seq(map(int64, float)) maps) {
        all = ConcatFromSequence<axis=0>(s)  longer = SequenceInsert(s, all)
        maps = ai.onnx.ml.ZipMap<classlabels_int64s=[7,8,9]>(all) }""")
    np.savez("s.npz", np.float32([1]), np.float32([2, 3]))
    graphopt("run", model, "-i", "s=s.npz", "-o", "out")
    written = {
        name: np.load(f"out/output_{name}.npy").tolist() for name in ("0_0", "0_2", "1_keys", "1_values")
    }
    assert written == {"0_0": [1], "0_2": [1, 2, 3], "1_keys": [7, 8, 9], "1_values": [[1, 2, 3]]}


@pytest.mark.parametrize(
    ("command", "shown"), [("bench", "Median"), ("profile", "ZipMap"), ("verify", "agrees")]
)
def test_a_classifier_with_maps_is_measured_and_verified(command, shown):
    model = saved("""(float[N,2] x) => (string[N] label, seq(map(string, float)) maps) {
        label, scores = ai.onnx.ml.LinearClassifier<classlabels_strings=["a","b"],
            coefficients=[1.0,2.0,-3.0,4.0]>(x)
        maps = ai.onnx.ml.ZipMap<classlabels_strings=["a","b"]>(scores) }""")
    assert shown in call(command, model, *(["--runs", 1] if command != "verify" else []), status=0)[0]
