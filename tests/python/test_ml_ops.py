"""ai.onnx.ml and other rare ops against plain arithmetic. tests/models holds them to ONNX Runtime."""

import operator
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import graphopt

RANDOM = np.random.default_rng(1)
TESTS = {
    "LEQ": operator.le,
    "LT": operator.lt,
    "GTE": operator.ge,
    "GT": operator.gt,
    "EQ": operator.eq,
    "NEQ": operator.ne,
}
NUMBERS = np.float32([-np.inf, -1, -1e-40, 0, 0.1, 1, 2, np.inf])


def one_node(op, declared, outputs=1, domain="ai.onnx.ml", **attributes):
    """`declared` has each input's type, or an array of that type and rank."""
    types = [
        helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
        if hasattr(x, "dtype")
        else x
        for x in declared
    ]
    inputs = [helper.make_value_info(f"x{i}", each) for i, each in enumerate(types)]
    results = [onnx.ValueInfoProto(name=f"y{i}") for i in range(outputs)]
    node = helper.make_node(
        op, [x.name for x in inputs], [y.name for y in results], domain=domain, **attributes
    )
    opsets = [helper.make_opsetid(*each) for each in (("", 21), ("ai.onnx.ml", 3), ("com.microsoft", 1))]
    return helper.make_model(
        helper.make_graph([node], "g", inputs, results), opset_imports=opsets
    ).SerializeToString()


def results_of(op, *arrays, backend="cpu", **keywords):
    session = graphopt.Session(one_node(op, arrays, **keywords), backend=backend)
    return session.run({f"x{i}": array for i, array in enumerate(arrays)})


def random_tree(depth, modes):
    if depth == 0 or RANDOM.random() < 0.15:
        return {
            int(target): float(RANDOM.integers(-9, 9))
            for target in RANDOM.choice(3, RANDOM.integers(1, 3), False)
        }
    test = (
        RANDOM.choice(modes),
        int(RANDOM.integers(4)),
        float(RANDOM.choice(NUMBERS)),
        int(RANDOM.integers(2)),
    )
    return (*test, random_tree(depth - 1, modes), random_tree(depth - 1, modes))


def leaf_for(tree, row):
    while not isinstance(tree, dict):
        mode, feature, threshold, nan_is_true, if_true, if_false = tree
        holds = TESTS[mode](row[feature], threshold) or (nan_is_true and np.isnan(row[feature]))
        tree = if_true if holds else if_false
    return tree


def attributes_of(trees):
    nodes, weights = [], []
    for number, root in enumerate(trees):
        queue = [root]
        for place, tree in enumerate(queue):
            if isinstance(tree, dict):
                nodes.append((number, place, "LEAF", 0, 0.0, 0, 0, 0))
                weights += [(number, place, *entry) for entry in tree.items()]
            else:
                nodes.append((number, place, f"BRANCH_{tree[0]}", *tree[1:4], len(queue), len(queue) + 1))
                queue += tree[4:]
    names = "treeids nodeids modes featureids values missing_value_tracks_true truenodeids falsenodeids"
    return {
        **{f"nodes_{name}": list(column) for name, *column in zip(names.split(), *nodes, strict=True)},
        **{
            f"target_{name}": list(column)
            for name, *column in zip(["treeids", "nodeids", "ids", "weights"], *weights, strict=True)
        },
        "n_targets": 3,
    }


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("aggregate", "combine"), [("SUM", sum), ("MIN", min), ("MAX", max)])
@pytest.mark.parametrize("modes", [["LEQ", "LT", "GTE", "GT"], list(TESTS)])
def test_trees_follow_each_test_exactly(backend, dtype, aggregate, combine, modes):
    for tree_count, row_count, has_nan in (
        (1, 9, True),
        (11, 1, False),
        (17, 7, True),
        (8, 300, False),
        (3, 29, True),
    ):
        trees = [random_tree(5, modes) for _ in range(tree_count)]
        rows = RANDOM.choice([*NUMBERS, *[np.nan] * has_nan], (row_count, 4)).astype(dtype)
        (scores,) = results_of(
            "TreeEnsembleRegressor",
            rows,
            backend=backend,
            aggregate_function=aggregate,
            **attributes_of(trees),
        )
        leaves = [[leaf_for(tree, row) for tree in trees] for row in rows]
        assert scores.tolist() == [
            [combine([leaf[t] for leaf in own if t in leaf] or [0]) for t in range(3)] for own in leaves
        ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        ({"nodes_falsenodeids": [7, 0, 0]}, "has no node 7"),
        ({"nodes_featureids": [4, 0, 0]}, "read 5 features"),
        ({"nodes_featureids": [-1, 0, 0]}, "feature -1"),
        ({"nodes_values": [1.0]}, "nodes_values has 1 entries"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "unknown mode"),
        ({"target_ids": [0, 3]}, "target 3"),
        ({"base_values": [1.0, 2.0]}, "2 base values"),
    ],
)
def test_faulty_trees_are_refused(change, message):
    attributes = attributes_of([("LEQ", 0, 1.0, 0, {0: 1.0}, {1: 1.0})]) | change
    with pytest.raises(graphopt.Error, match=message):
        results_of("TreeEnsembleRegressor", np.zeros((1, 4), np.float32), **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distances_are_right_far_from_the_origin(dtype):
    for rows, columns in zip(range(1, 100, 5), range(70, 0, -3), strict=False):
        a, b = (1e4 + RANDOM.normal(size=(count, 5)).astype(dtype) for count in (rows, columns))
        expected = ((a.astype(float)[:, np.newaxis] - b) ** 2).sum(axis=2)
        for backend in ("cpu", "reference"):
            np.testing.assert_allclose(
                results_of("CDist", a, b, backend=backend, domain="com.microsoft")[0], expected, 1e-6
            )


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_an_svm_recovers_the_probabilities_behind_its_pairs(backend):
    # Class i has the unit vector i, so the margin of a pair is the difference of two features.
    logits = RANDOM.normal(size=(40, 3)).astype(np.float32)
    labels, probabilities = results_of(
        "SVMClassifier",
        logits,
        outputs=2,
        backend=backend,
        classlabels_strings=["a", "b", "c"],
        vectors_per_class=[1, 1, 1],
        support_vectors=np.eye(3).ravel(),
        coefficients=[1.0, -1, -1, 1, 1, -1],
        rho=[0.0] * 3,
        prob_a=[-1.0] * 3,
        prob_b=[0.0] * 3,
    )
    assert labels.tolist() == ["abc"[best] for best in logits.argmax(axis=1)]
    np.testing.assert_allclose(
        probabilities, np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True), atol=0.01
    )


def test_maps_go_in_and_come_out_of_a_compiled_file_too(tmp_path):
    words = helper.make_map_type_proto(
        TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    )
    proto = onnx.load_from_string(one_node("DictVectorizer", [words], string_vocabulary=["b", "a", "c"]))
    proto.graph.node.append(
        helper.make_node("ZipMap", ["y0"], ["z"], domain="ai.onnx.ml", classlabels_int64s=[7, 8, 9])
    )
    proto.graph.output[0].name = "z"
    session = graphopt.InferenceSession(proto.SerializeToString())
    assert session.get_inputs()[0].type == "map(string,tensor(float))"
    assert session.get_outputs()[0].type == "seq(map(int64,tensor(float)))"
    assert session.run(None, {"x0": {"a": 1, "other": 5, "b": 2.5}}) == [[{7: 2.5, 8: 1, 9: 0}]]
    assert session.run(None, {"x0": {}}) == [[{7: 0, 8: 0, 9: 0}]]
    with pytest.raises(graphopt.Error, match="is a tensor, but the model takes map"):
        session.run(None, {"x0": np.zeros(3, np.float32)})

    numbers = helper.make_map_type_proto(
        TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    )
    (tmp_path / "m.onnx").write_bytes(one_node("CastMap", [numbers]))
    subprocess.run(
        [sys.executable, "-m", "graphopt", "compile", "m.onnx", "-o", "m"], cwd=tmp_path, check=True
    )
    assert graphopt.Session(tmp_path / "m").run({"x0": {5: 1.0, 2: 3.0}})[0].tolist() == [[3, 1]]


def test_words_are_found_and_counted():
    texts = np.array(["To be, or not to bé", "a"], object)
    (tokens,) = results_of(
        "Tokenizer", texts, domain="com.microsoft", tokenexp=r"\pL+", mincharnum=2, pad_value="#", mark=0
    )
    assert tokens.tolist() == [["To", "be", "or", "not", "to", "bé"], ["#"] * 6]
    pool = {"pool_strings": ["be", "#", "or", "not"], "ngram_counts": [0, 2], "ngram_indexes": [0, 1, 2]}
    (counts,) = results_of("TfIdfVectorizer", tokens, domain="", max_gram_length=2, **pool)
    assert counts.tolist() == [[1, 0, 1], [0, 6, 0]]


def test_files_for_onnx_runtime_alone_are_refused_by_name():
    with pytest.raises(graphopt.Error, match=r"\.ort format; use the \.onnx file"):
        graphopt.Session(b"\x14\0\0\0ORTM" + bytes(40))
    with pytest.raises(graphopt.Error, match=r"nchwc ops.*use the original"):
        results_of("ReorderInput", np.zeros((1, 8, 1, 1), np.float32), domain="com.microsoft.nchwc")
