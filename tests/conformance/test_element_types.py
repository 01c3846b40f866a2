"""Each op on every element type that its schema lists, with the graph of one of its node tests."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from verdicts import DATA, failures_among

# Their results are elements of their inputs, so the stored outputs hold in any type.
MOVERS = {
    "CenterCropPad",
    "Compress",
    "Concat",
    "DepthToSpace",
    "Expand",
    "Flatten",
    "Gather",
    "GatherElements",
    "GatherND",
    "Identity",
    "Reshape",
    "ReverseSequence",
    "ScatterElements",
    "ScatterND",
    "Slice",
    "SpaceToDepth",
    "Split",
    "Squeeze",
    "TensorScatter",
    "Tile",
    "Transpose",
    "Unsqueeze",
    "Where",
}
# Their types must agree with an attribute or with each other's, or their numbers must not become zero.
TIED = {"BitCast", "DequantizeLinear", "Range", "Cast", "CastLike", "ImageDecoder", "TfIdfVectorizer"}
# Their schemas list every type, but they add or interpolate.
ARITHMETIC = {"Col2Im", "GridSample", "Resize"}


def first_case_of_each_op():
    seen = set(TIED)
    for folder in sorted((DATA / "node").iterdir()):
        model = onnx.load(folder / "model.onnx")
        graph, node = model.graph, model.graph.node[0]
        has_tensors = all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output))
        is_simple = (
            len(graph.node) == 1
            and graph.input
            and not node.domain
            and not any(a.HasField("g") for a in node.attribute)
        )
        if is_simple and has_tensors and node.op_type not in seen and model.opset_import[0].version >= 6:
            seen.add(node.op_type)
            yield folder, model


def converted(array, element):
    if array.dtype == object:
        return array
    if element == TensorProto.STRING:
        return array.astype(str).astype(object)
    # No zero is left to divide by, and no number that a type cannot hold.
    return (np.abs(np.nan_to_num(array.astype(float), posinf=0, neginf=0)) % 4 + 1).astype(
        helper.tensor_dtype_to_np_dtype(element)
    )


def write_variants(folder, model, target):
    node = model.graph.node[0]
    schema = onnx.defs.get_schema(node.op_type, model.opset_import[0].version)
    letter = schema.inputs[1 if node.op_type == "Where" else 0].type_str

    def with_that_letter(formals, names):
        return {name for i, name in enumerate(names) if formals[min(i, len(formals) - 1)].type_str == letter}

    retyped = with_that_letter(schema.inputs, node.input) | with_that_letter(schema.outputs, node.output)
    allowed = [
        name
        for rule in schema.type_constraints
        if rule.type_param_str == letter
        for name in rule.allowed_type_strs
    ]
    for name in (name[7:-1] for name in allowed if name.startswith("tensor(")):
        if node.op_type in ARITHMETIC and name.startswith(("string", "complex")):
            continue
        element = TensorProto.DataType.Value(name.upper())
        case = target / f"{node.op_type}-{name}"
        (case / "test_data_set_0").mkdir(parents=True)
        for role, values in (("input", model.graph.input), ("output", model.graph.output)):
            for index, value in enumerate(values):
                path = f"test_data_set_0/{role}_{index}.pb"
                array = numpy_helper.to_array(onnx.load_tensor(folder / path))
                tensor = numpy_helper.from_array(
                    converted(array, element) if value.name in retyped else array
                )
                value.type.tensor_type.elem_type = tensor.data_type if role == "input" else 0
                onnx.save_tensor(tensor, case / path)
        onnx.save(model, case / "model.onnx")
        yield case


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    target = tmp_path_factory.mktemp("types")
    return [
        case for folder, model in first_case_of_each_op() for case in write_variants(folder, model, target)
    ]


@pytest.mark.parametrize("passes", ["default", "none"])
def test_every_type_runs_and_moves_unchanged(variants, passes):
    assert len(variants) > 1000
    failures = failures_among(variants, "--passes", passes)

    assert {
        name: test["message"]
        for name, test in failures.items()
        if test["code"] != "mismatch" or name.partition("-")[0] in MOVERS
    } == {}
