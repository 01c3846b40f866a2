"""The exported files are fit to test with: a wrong computation would show in their outputs."""

import numpy as np
import pytest

from accuracy import parts_of, relative_error
from catalog import EXPORTS
from images import seeded_images
from oracle import ask_oracle

pytestmark = pytest.mark.usefixtures("exported")


def each(exports):
    return pytest.mark.parametrize("export", exports, ids=lambda export: export.name)


def answer(export, seed):
    return ask_oracle(export, seeded_images(export.model.input_shape(), seed))


@each(EXPORTS)
def test_reacts_to_its_input(export):
    first, second = answer(export, seed=1), answer(export, seed=2)

    second_parts = parts_of(export.model, second.outputs[0])
    for name, part in parts_of(export.model, first.outputs[0]).items():
        assert relative_error(second_parts[name], part) > 20 * first.tolerance, name


@each([export for export in EXPORTS if export.model.is_detector])
def test_scores_are_spread_out_and_not_saturated(export):
    scores = parts_of(export.model, answer(export, seed=1).outputs[0])["scores"]

    low, high = np.percentile(scores, [5, 95])
    assert 0.01 < low < 0.3
    assert 0.7 < high < 0.99
