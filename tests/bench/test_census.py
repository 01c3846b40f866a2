"""The census leaves out no op, and reports no wrong or unfair result."""

from collections import Counter

import numpy as np
import pytest

from census.case import QUANTIZED, RANDOM, USUAL
from census.cases import WITHOUT_CASES, all_cases, cases_of, table_ops
from census.checks import mismatch
from census.heats import openvino_narrows
from census.rows import Row
from census.summary import as_markdown


def test_every_op_of_the_table_has_two_cases_or_a_reason():
    ops, counts = table_ops(), Counter(case.op for case in all_cases())

    assert {"Abs", "Xor", "com.microsoft.Gelu"} <= set(ops)
    assert [op for op in ops if counts[op] < 2] == list(WITHOUT_CASES)
    assert set(counts) <= set(ops) - set(WITHOUT_CASES)


def test_cases_have_names_of_their_own_and_graphs_with_their_op():
    cases = all_cases()

    assert len({case.name for case in cases}) == len(cases)
    for case in cases:
        assert case.op.rpartition(".")[2] in {node.op_type for node in case.make_graph().node}, case.name


def test_a_case_is_the_same_each_time():
    case = cases_of(["PRelu"])[0]

    (model, feed), (again, feed_again) = case.build(), case.build()

    assert model == again
    assert [len(model.graph.input), len(model.graph.initializer)] == [1, 1]
    np.testing.assert_array_equal(feed, feed_again)


REALS = np.linspace(-1, 1, 100, dtype=np.float32)
BYTES = np.arange(100, dtype=np.uint8)


@pytest.mark.parametrize(
    ("actual", "expected", "check", "fault"),
    [
        (REALS * np.float32(1.000001), REALS, USUAL, None),
        (REALS * np.float32(1.0001), REALS, USUAL, "has a relative error of 0.0001"),
        (np.where(REALS == 1, np.nan, REALS), REALS, USUAL, "has a relative error of nan"),
        (REALS, np.where(REALS == 1, np.nan, REALS), USUAL, "has other infinities or NaNs"),
        (REALS.astype(np.float64), REALS, USUAL, "is float64, not float32"),
        (REALS[np.newaxis], REALS, USUAL, "has the shape (1, 100), not (100,)"),
        (BYTES - (BYTES == 7), BYTES, USUAL, "differs in 1.000% of its elements"),
        (BYTES - (BYTES == 7), BYTES, QUANTIZED, None),
        (BYTES + 1, BYTES, QUANTIZED, "differs in 100.000% of its elements"),
    ],
)
def test_outputs_are_compared(actual, expected, check, fault):
    assert mismatch([actual], [expected], check) == (fault and f"output 0 {fault}")


def test_random_outputs_are_compared_by_their_statistics():
    random = np.random.default_rng(1)
    expected, other = random.standard_normal((2, 20000))
    flat = random.uniform(-(3**0.5), 3**0.5, expected.shape)

    faults = [
        mismatch([x], [expected], RANDOM) for x in (other, other + 0.1, other * 1.1, flat, np.sort(other))
    ]

    assert faults == [
        None,
        *(f"output 0 has another {name}" for name in ("mean", "variance", "kurtosis", "serial correlation")),
    ]


@pytest.mark.parametrize(
    ("inputs", "output", "narrows"),
    [("float64", "float64", True), ("int64", "bool", True), ("float32 int64", "float32", False)],
)
def test_openvino_races_only_in_types_that_it_keeps(inputs, output, narrows):
    assert openvino_narrows([np.zeros(1, name) for name in inputs.split()], [np.zeros(1, output)]) == narrows


def test_the_summary_holds_each_long_numeric_case_against_its_faster_peer():
    def row(op, ours, onnxruntime, openvino, **more):
        times = {"graphopt": [ours], "onnxruntime": [onnxruntime], "openvino": [openvino]}
        return Row(op, f"{op}(...)", 1, round_us=times, **more)

    text = as_markdown(
        [
            row("Sin", 100, 800, 900),
            row("Cos", 30, 90, 15, reference_share=0.9),
            row("Shape", 19, 2, 2, reference_share=1),
            row("StringSplit", 100, 10, 10, has_strings=True),
        ]
    )

    assert "4 cases of 4 ops." in text
    assert "| 1 | 2 | 2.00 | 1 | 1 |" in text
    assert "worst ratio: Cos 0.50." in text
    assert "reference kernel: Cos." in text
