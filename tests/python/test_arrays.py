import gc

import numpy as np
import onnx
import pytest
from onnx import helper

import graphopt
from text_models import model

ELEMENTS = {
    name: number for name, number in onnx.TensorProto.DataType.items() if number not in (0, 8, 14, 15)
}


class Foreign:
    """An array of another library, which offers DLPack alone."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.fixture
def negation():
    return graphopt.Session(model())


@pytest.mark.parametrize("element", ELEMENTS.values(), ids=ELEMENTS)
@pytest.mark.parametrize("shape", [(), (0,), (3, 3)])
def test_every_element_type_goes_in_and_comes_out(element, shape):
    nodes = [helper.make_node("Identity", ["x"], ["same"]), helper.make_node("Cast", ["x"], ["real"], to=1)]
    inputs = [helper.make_tensor_value_info("x", element, shape)]
    graph = helper.make_graph(
        nodes, "cast", inputs, list(map(helper.make_empty_tensor_value_info, ["same", "real"]))
    )
    x = np.resize([1, 2, 1, -1, 1], shape).astype(helper.tensor_dtype_to_np_dtype(element))
    same, real = graphopt.Session(helper.make_model(graph).SerializeToString()).run({"x": x})
    assert (same.dtype, same.shape) == (x.dtype, shape)
    np.testing.assert_array_equal(same.astype(np.float32), x.astype(np.float32))
    np.testing.assert_array_equal(real, x.astype(np.float32))


def test_strings_sequences_and_optionals():
    session = graphopt.Session(
        model("""(string[2] s, seq(float[1]) q, optional(float[1]) o) => (t, r, has) {
            t = Identity(s)  r = SequenceErase(q)  has = OptionalHasElement(o) }""")
    )
    texts, rest, has = session.run({"s": np.array([b"\xff", "ä"], object), "q": [[1], [2]], "o": None})
    assert texts.tolist() == ["\udcff", "ä"]
    assert [item.tolist() for item in rest] == [[1]]
    assert not has


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(b"?" + x.tobytes(), np.float32, offset=1).reshape(x.shape),
        lambda x: x.tolist(),
        Foreign,
    ],
    ids=["fortran", "strided", "big-endian", "read-only and misaligned", "list", "dlpack"],
)
def test_an_input_may_lie_in_any_way(negation, disguise):
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    np.testing.assert_array_equal(negation.run({"x": disguise(x)})[0], -x)


@pytest.mark.parametrize("wrap", [lambda x: x, Foreign], ids=["numpy", "dlpack"])
def test_nothing_is_copied(negation, wrap):
    x, y = np.ones((3, 2), np.float32), np.zeros((3, 2), np.float32)
    negation.run({"x": wrap(x)}, [wrap(y)])
    assert (y == -1).all()
    # The library can tell only if it was given the very memory of both.
    with pytest.raises(graphopt.Error, match="overlap"):
        negation.run({"x": wrap(x)}, [wrap(x)])


def test_an_output_is_the_library_s_memory_and_outlives_the_session():
    (y,) = graphopt.Session(model()).run({"x": np.ones((1000, 2), np.float32)})
    gc.collect()
    assert not y.flags.owndata
    y += 1
    assert not np.from_dlpack(y).any()


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.ones((1, 2)), "float64"),
        (np.ones((1, 3), np.float32), r"\[1,3\]"),
        (np.ones((1, 2), "datetime64[s]"), "datetime64"),
        (np.ones((1, 2), np.longdouble), "128"),
        ([[1], [2, 3]], "list"),
        (None, "NoneType"),
        ("text", "string"),
    ],
)
def test_a_wrong_input_is_named(negation, value, cause):
    with pytest.raises(graphopt.Error, match=cause) as raised:
        negation.run({"x": value})
    assert raised.value.code == "invalid input"


def test_a_list_is_not_rounded_to_fit():
    session = graphopt.Session(model("(int8[1] x) => (y) { y = Neg(x) }"))
    assert session.run({"x": [3]})[0] == -3
    for wrong in ([1.5], [300]):
        with pytest.raises(graphopt.Error):
            session.run({"x": wrong})


@pytest.mark.parametrize(
    "buffer", [np.zeros((2, 4), np.float32)[:, ::2], np.frombuffer(bytes(16), np.float32).reshape(2, 2), [0]]
)
def test_a_buffer_that_would_need_a_copy_is_refused(negation, buffer):
    with pytest.raises(graphopt.Error, match="writable, contiguous"):
        negation.run({"x": np.ones((2, 2), np.float32)}, [buffer])
