"""ai.onnx.ml, the withdrawn ops and the variants of com.microsoft, against the oracle."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import graphopt
from telemetry import import_without_telemetry

ort = import_without_telemetry("onnxruntime")
RANDOM = np.random.default_rng(1)
ML, MS = "ai.onnx.ml", "com.microsoft"


def reals(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def codes(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 100, shape).astype(dtype)


def case(domain, op, *inputs, outputs=1, **attributes):
    return pytest.param(domain, op, inputs, outputs, attributes, id=op)


ROWS, IMAGE = reals(9, 3), reals(2, 3, 6, 7)
GAPS = np.float32([[0, 0, 0], [1, np.nan, -2], [-3, -1, -2]])
WORDS = np.array([["b", "x"], ["a", "b"]], object)
TEXTS = np.array(["Hé, a wide; world", "", "no"], object)
SCALE, ZERO = np.float32(0.05), np.uint8(40)


def linear_cases():
    for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
        for labels, columns in (([4, 2, 7], 3), ([4, 2], 1), ([4, 2], 2)):
            weights = {
                "coefficients": reals(3 * columns),
                "intercepts": reals(columns),
                "post_transform": transform,
            }
            yield case(ML, "LinearClassifier", ROWS, outputs=2, classlabels_ints=labels, **weights)
            yield case(ML, "LinearRegressor", ROWS, targets=columns, **weights)
    yield case(
        ML, "LinearRegressor", ROWS, coefficients=0.05 * reals(3), intercepts=[0.5], post_transform="PROBIT"
    )


def svm_cases():
    for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
        vectors = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": reals(15)}
        for one_class in (0, 1):
            yield case(
                ML,
                "SVMRegressor",
                ROWS,
                n_supports=5,
                coefficients=reals(5),
                rho=[0.1],
                one_class=one_class,
                **vectors,
            )
        for counts in ([2, 3], [2, 1, 2]):
            pairs = len(counts) * (len(counts) - 1) // 2
            fitted = {
                "vectors_per_class": counts,
                "coefficients": reals(5 * len(counts) - 5),
                "rho": reals(pairs),
                **vectors,
            }
            for more in (
                {},
                {"post_transform": "LOGISTIC"},
                {"prob_a": reals(pairs), "prob_b": reals(pairs)},
            ):
                yield case(
                    ML,
                    "SVMClassifier",
                    ROWS,
                    outputs=2,
                    classlabels_strings=list("abc")[: len(counts)],
                    **fitted,
                    **more,
                )
    yield case(
        ML,
        "SVMClassifier",
        ROWS,
        outputs=2,
        classlabels_ints=[3, 1, 2],
        coefficients=reals(9),
        rho=[0.2],
        kernel_params=[0.0] * 3,
    )


def tree_cases():
    stump = {
        "treeids": [0] * 3,
        "nodeids": [0, 1, 2],
        "modes": ["BRANCH_LT", "LEAF", "LEAF"],
        "featureids": [1] * 3,
        "values": [0.0] * 3,
        "truenodeids": [1, 0, 0],
        "falsenodeids": [2, 0, 0],
    }
    nodes = {f"nodes_{name}": column for name, column in stump.items()}
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0]}
    for transform in ("NONE", "LOGISTIC"):
        # With no negative weight, the oracle labels a margin under 0.5 against its own probabilities.
        for weights in ([0.2 if transform == "NONE" else 0.6, 0.7], [-0.4, 0.3]):
            for base in ({}, {"base_values": [0.1]}):
                shared = {"post_transform": transform, **nodes, **base}
                yield case(
                    ML,
                    "TreeEnsembleClassifier",
                    ROWS,
                    outputs=2,
                    classlabels_strings=["no", "yes"],
                    class_weights=weights,
                    **{f"class_{name}": column for name, column in leaves.items()},
                    **shared,
                )
                yield case(
                    ML,
                    "TreeEnsembleRegressor",
                    ROWS,
                    n_targets=1,
                    target_weights=weights,
                    aggregate_function="AVERAGE",
                    **{f"target_{name}": column for name, column in leaves.items()},
                    **shared,
                )


CASES = [
    *linear_cases(),
    *svm_cases(),
    *tree_cases(),
    *(case(ML, "Normalizer", x, norm=norm) for norm in ("MAX", "L1", "L2") for x in (GAPS[::2], ROWS[0])),
    case(ML, "ArrayFeatureExtractor", ROWS[0], np.int64([[2], [0]])),
    case(ML, "CategoryMapper", WORDS, cats_strings=["a", "b"], cats_int64s=[5, 3], default_int64=9),
    case(ML, "CategoryMapper", np.int64([3, 4]), cats_strings=["a", "b"], cats_int64s=[5, 3]),
    case(ML, "FeatureVectorizer", ROWS, ROWS, inputdimensions=[2, 5]),
    case(ML, "Imputer", GAPS, imputed_value_floats=[7.0, 8, 9], replaced_value_float=np.nan),
    case(ML, "Imputer", np.int64([[1, 2]]), imputed_value_int64s=[7], replaced_value_int64=2),
    case(ML, "LabelEncoder", GAPS, keys_floats=[1.0, -2, 0], values_strings=["x", "y", "z"]),
    case(ML, "OneHotEncoder", WORDS, cats_strings=["b", "a"]),
    case(ML, "OneHotEncoder", np.float32([2, 5]), cats_int64s=[5, 2, 1], zeros=0),
    case(ML, "Scaler", codes(2, 3, dtype=np.int32), offset=reals(3), scale=reals(3)),
    case("", "Affine", ROWS, alpha=2.0, beta=3.0),
    case("", "Crop", IMAGE, border=[1, 2, 3, 0]),
    case("", "Crop", IMAGE, border=[1, 2, 0, 0], scale=[3, 4]),
    case("", "DynamicSlice", IMAGE, np.int64([1]), np.int64([-1]), np.int64([2])),
    case("", "ImageScaler", IMAGE, scale=0.5, bias=reals(3)),
    case("", "ParametricSoftplus", ROWS, alpha=2.0, beta=3.0),
    case("", "Scale", ROWS, scale=2.0),
    case("", "ScaledTanh", ROWS, alpha=2.0, beta=3.0),
    case(MS, "CDist", ROWS, reals(4, 3), metric="euclidean"),
    case(MS, "ExpandDims", ROWS, np.int32(-1)),
    case(MS, "GatherND", IMAGE, np.int32([[1, 2], [0, 0]])),
    case(MS, "MatMulInteger16", codes(2, 3, dtype=np.int16) * 99, -codes(3, 4, dtype=np.int16)),
    case(MS, "NhwcMaxPool", codes(1, 6, 7, 3), kernel_shape=[2, 3], strides=[2, 1]),
    case(
        MS,
        "QEmbedLayerNormalization",
        np.int32([[1, 4, 2]]),
        np.int32([[0, 1, 1]]),
        codes(5, 8),
        codes(4, 8),
        codes(2, 8),
        codes(8),
        codes(8),
        np.int32([[1, 1, 0]]),
        *[SCALE] * 5,
        *[ZERO] * 5,
        outputs=2,
    ),
    case(
        MS,
        "QLinearConv",
        codes(1, 6, 7, 3),
        SCALE,
        ZERO,
        codes(4, 3, 2, 2),
        SCALE,
        ZERO,
        np.float32(0.3711),
        ZERO,
        channels_last=1,
    ),
    case(MS, "Range", np.float32(1), np.float32(4.5)),
    *(
        case(MS, "Tokenizer", TEXTS, mark=mark, mincharnum=least, pad_value="#", **way)
        for mark, least, way in (
            (1, 2, {"separators": [" ", "[,;]"]}),
            (0, 1, {"separators": [""]}),
            (1, 3, {"tokenexp": "[a-z]+"}),
        )
    ),
    case(MS, "TransposeMatMul", ROWS, ROWS, transA=1, alpha=0.5),
    case(MS, "Trilu", IMAGE, np.int64(1), upper=0),
]


def compare(domain, op, declared, feed, outputs, attributes):
    inputs = [helper.make_value_info(name, each) for name, each in zip(feed, declared, strict=True)]
    results = [onnx.ValueInfoProto(name=f"y{i}") for i in range(outputs)]
    node = helper.make_node(op, list(feed), [y.name for y in results], domain=domain, **attributes)
    opsets = [helper.make_opsetid(*each) for each in (("", 9), (ML, 3), (MS, 1))]
    model = helper.make_model(
        helper.make_graph([node], "g", inputs, results), opset_imports=opsets, ir_version=8
    )
    ours, oracles = (
        runtime.InferenceSession(model.SerializeToString()).run(None, feed) for runtime in (graphopt, ort)
    )
    for result, wanted in zip(ours, oracles, strict=True):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5)
        else:
            assert result.tolist() == wanted.tolist()


@pytest.mark.parametrize(("domain", "op", "inputs", "outputs", "attributes"), CASES)
def test_it_matches_the_oracle(domain, op, inputs, outputs, attributes):
    declared = [
        helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for x in inputs
    ]
    compare(domain, op, declared, {f"x{i}": np.asarray(x) for i, x in enumerate(inputs)}, outputs, attributes)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("CastMap", {"cast_to": "TO_INT64"}),
        ("CastMap", {"map_form": "SPARSE", "max_map": 4}),
        ("DictVectorizer", {"int64_vocabulary": [3, 0, 1]}),
    ],
)
def test_a_map_is_read_as_the_oracle_reads_it(op, attributes):
    declared = helper.make_map_type_proto(
        TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    )
    compare(ML, op, [declared], {"x": {3: 1.5, 9: 4.0, 1: -2.0}}, 1, attributes)
