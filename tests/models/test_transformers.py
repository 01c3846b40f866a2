"""Each spelling of a transformer ends as the same few steps."""

from collections import Counter

import numpy as np
import pytest

from oracle import ask_oracle_about
from published import SPELLINGS
from test_published import file_of, saved

LAYERS = {"minilm": 6, "bert": 12, "vit": 12}
LOOSE_PIECES = {"Div", "Erf", "Gelu", "Mul", "Pow", "ReduceMean", "Softmax", "Sqrt", "Sub", "Tanh"}


@pytest.mark.parametrize("model", SPELLINGS, ids=lambda model: model.file_name)
def test_fuses_every_layer(graphopt, tmp_path, model):
    feed = model.feed(*model.sizes[-1])
    inputs = saved(feed, tmp_path)
    layers = LAYERS[model.name]

    steps = graphopt("profile", file_of(model), *inputs, "--runs", 1)["steps"]
    report = graphopt("run", file_of(model), *inputs, "-o", tmp_path)

    ops = Counter(step["op"] for step in steps if step["kernel"] != "view")
    assert ops["Attention"] == ops["MatMul+Add"] == ops["MatMul+Add+Gelu"] == layers
    assert ops["LayerNormalization"] + ops["EmbedLayerNormalization"] == 2 * layers + 1
    assert ops["Transpose"] + ops["Split"] <= (len(feed[0]) if model.name == "vit" else 0)  # For its patches.
    assert {op.split("+")[0] for op in ops} & LOOSE_PIECES == set()
    expectation = ask_oracle_about(file_of(model), model.weights, feed)
    assert expectation.mismatches([np.load(output["file"]) for output in report["outputs"]]) == []
