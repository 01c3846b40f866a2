"""docs/generate.cpp builds outside the checkout, and carries a cache from token to token."""

import onnx
import onnx.parser

from installed_tree import CHECKOUT, CXX, STRICT_CXX17, run, run_bare

# Its next token is the sum of all so far, modulo 7.
MODEL = """
    <ir_version: 10, opset_import: ["" : 20]>
    sums (int64[1,S] input_ids, int64[1,T] attention_mask, int64[1,P] past)
        => (float[1,1,7] logits, int64[1,T] present) <int64 seven = {7}, float[2] values = {0, 1}> {
        present = Concat<axis = 1>(past, input_ids)
        seen = Mul(present, attention_mask)
        total = ReduceSum(seen)
        next = Mod(total, seven)
        logits = OneHot(next, seven, values)
    }"""


def test_each_token_follows_from_all_before(tree, tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    program = tmp_path / "generate"

    run(CXX, *STRICT_CXX17, CHECKOUT / "docs/generate.cpp", "-o", program, *tree.pkg_config_flags())

    assert run_bare(program, tmp_path / "model.onnx", "4", "1", "2").split() == ["3", "6", "5", "3"]
