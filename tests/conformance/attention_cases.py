"""The ops of attention, by the specification's prose in float64."""

import numpy as np

from cases import RANDOM, Case, reals


def split(x, heads):
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def packed(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], x.shape[1] * x.shape[3])


def weights_of(q, k, visible=True, bias=0.0, scale=None, cap=None):
    k = k.astype(float).repeat(q.shape[1] // k.shape[1], axis=1)
    with np.errstate(invalid="ignore"):
        scores = q.astype(float) @ k.swapaxes(2, 3) * (scale or q.shape[3] ** -0.5)
        scores = np.where(visible, (np.tanh(scores / cap) * cap if cap else scores) + bias, -np.inf)
        weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        weights /= weights.sum(-1, keepdims=True)
    sees_a_key = np.broadcast_to(visible & (bias != -np.inf), scores.shape).any(-1, keepdims=True)
    return np.where(sees_a_key, weights, 0)


def attend(q, k, v, **options):
    return (weights_of(q, k, **options) @ v.repeat(q.shape[1] // v.shape[1], axis=1)).astype(q.dtype)


def changed(array, index, value):
    copy = array.copy()
    copy[index] = value
    return copy


def attention():
    q, k, v = reals(2, 4, 3, 8), reals(2, 2, 5, 8), reals(2, 2, 5, 6)
    causal = np.tri(3, 5, dtype=bool)
    seen = changed(changed(RANDOM.random((2, 1, 3, 5)) < 0.7, (..., 3), False), (0, 0, 1), False)
    bias = np.where(seen, reals(2, 1, 3, 5), -np.inf).astype(np.float32)

    def case(name, attributes="", opset=23, q=q, k=k, v=v, mask=None, **options):
        inputs = {"q": q, "k": k, "v": v} | ({} if mask is None else {"mask": mask})
        nodes = f"y = Attention{attributes}({', '.join(inputs)})"
        return Case(f"attention_{name}", opset, nodes, inputs, {"y": attend(q, k, v, **options)})

    yield case("blind_row", mask=seen, visible=seen)
    yield case("blind_row_by_bias", mask=bias, bias=bias)
    yield case("blind_only_if_causal", "<is_causal=1>", mask=~causal, visible=np.array(False))
    for wild in (np.nan, np.inf, 1e37):
        yield case(f"masked_{wild}", k=changed(k, np.s_[:, :, 3], wild), mask=seen, visible=seen)
        yield case(f"later_{wild}", "<is_causal=1>", k=changed(k, np.s_[:, :, 4], wild), visible=causal)
    yield case("nan_query", q=changed(q, (1, 2, 0, 0), np.nan), mask=seen | causal, visible=seen | causal)
    yield case("nan_key", "<is_causal=1>", k=changed(k, (0, 1, 1, 0), np.nan), visible=causal)
    yield case("negative_scale", "<scale=-0.5, softcap=2.0>", mask=seen, visible=seen, scale=-0.5, cap=2)
    yield case("counts_at_rank_4", "<q_num_heads=4, kv_num_heads=2>")
    yield case("mask_of_queries", mask=seen[..., :1], visible=seen[..., :1])
    yield case("short_mask", opset=24, mask=seen[..., :3], visible=changed(seen, np.s_[..., 3:], False))
    yield case("integer_mask", mask=seen.astype(np.int32), bias=seen.astype(float))
    yield case("values_of_another_type", v=v.astype(np.float16))
    yield case("no_keys", k=k[:, :, :0], v=v[:, :, :0])
    for dtype in (np.float16, np.float64):
        typed = {"q": q.astype(dtype), "k": k.astype(dtype), "v": v.astype(dtype), "mask": bias.astype(dtype)}
        yield case(dtype.__name__, "<is_causal=1>", **typed, bias=typed["mask"], visible=causal)
    large = {"q": (q * 300).astype(np.float16), "k": (k * 300).astype(np.float16), "v": v.astype(np.float16)}
    yield case("scores_past_float16", **large)

    for length in (3, 0):
        inputs = {"q": packed(q[:, :, :length]), "k": packed(k), "v": packed(v), "mask": seen[:, :, :length]}
        outputs = {
            "y": packed(attend(q, k, v, visible=seen)[:, :, :length]),
            "keys": k,
            "p": weights_of(q, k, visible=seen)[:, :, :length].astype(np.float32),
        }
        nodes = (
            "y, keys, , p = Attention<q_num_heads=4, kv_num_heads=2, qk_matmul_output_mode=3>(q, k, v, mask)"
        )
        yield Case(f"attention_packed_{length}", 23, nodes, inputs, outputs)

    lengths = np.array([4, 2])
    ends = lengths.reshape(2, 1, 1, 1)
    unused = np.arange(5)[:, None] >= ends
    yield Case(
        "attention_at_the_end_of_a_cache",
        24,
        "y = Attention<is_causal=1>(q, k, v, , , , lengths)",
        {"q": q, "k": np.where(unused, np.nan, k), "v": np.where(unused, np.nan, v), "lengths": lengths},
        {"y": attend(q, k, v, visible=np.arange(5) <= np.arange(3)[:, None] + ends - 3)},
    )
    yield Case(
        "flex_attention_captures",
        26,
        """y = ai.onnx.preview.FlexAttention<scale=-0.5, score_mod = g (float[] s) => (float[] t) {
             t = Add(s, Score) }>(q, k, v)""",
        {"q": q, "k": k, "v": v, "Score": bias},
        {"y": attend(q, k, v, bias=bias, scale=-0.5)},
    )


def microsoft_attention():
    x, w = reals(2, 3, 4), reals(4, 12)

    def result(x, **options):
        q, k, v = (split(part, 2) for part in np.split(x @ w, 3, axis=2))
        return packed(attend(q, k, v, **options))

    # Three entries for each sequence and two more: the first are the ends, and no starts follow.
    mask = np.array([3, 2, 0, 3, 6, 0, 3, 5], np.int32)
    visible = np.arange(3) < mask[:2].reshape(2, 1, 1, 1)
    nodes = "y = com.microsoft.Attention<num_heads=2>(x, w, , mask)"
    inputs = {"x": x, "w": w, "mask": mask}
    yield Case("ms_attention_offsets", 17, nodes, inputs, {"y": result(x, visible=visible)}, ("mask",))

    # The last position's score is infinite for the first query, which does not see it.
    nodes = (
        "all = com.microsoft.Attention<num_heads=1, unidirectional=1>(x, w)  y = Gather<axis=1>(all, first)"
    )
    inputs = {"x": np.float32([[[1e10], [1e30]]]), "w": np.float32([[1, 1, 1e-10]]), "first": 0}
    yield Case("ms_attention_later_overflow", 17, nodes, inputs, {"y": np.float32([[1]])})


def rotary_embedding():
    x, cosines, sines = reals(2, 3, 4, 6), reals(9, 2), reals(9, 2)
    positions = RANDOM.integers(0, 9, (2, 4))
    for interleaved, first, second in (
        (0, np.s_[..., :2], np.s_[..., 2:4]),
        (1, np.s_[..., :4:2], np.s_[..., 1:4:2]),
    ):
        cos, sin = cosines[positions][:, None], sines[positions][:, None]
        y = changed(x, first, cos * x[first] - sin * x[second])
        y[second] = sin * x[first] + cos * x[second]
        attributes = f"interleaved={interleaved}, rotary_embedding_dim=4, num_heads=3"
        nodes = f"y = RotaryEmbedding<{attributes}>(x, c, s, at)"
        for name, form, length in (("split", np.asarray, 4), ("packed", packed, 4), ("empty", packed, 0)):
            inputs = {"x": form(x[:, :, :length]), "c": cosines, "s": sines, "at": positions[:, :length]}
            yield Case(f"rotary_{name}_{interleaved}", 23, nodes, inputs, {"y": form(y[:, :, :length])})


def layers_with_state():
    past = reals(2, 2, 3, 5)
    yield Case(
        "linear_attention_of_nothing",
        27,
        'y, state = LinearAttention<q_num_heads=4, kv_num_heads=2, update_rule="linear">(q, k, v, past)',
        {"q": reals(2, 0, 12), "k": reals(2, 0, 6), "v": reals(2, 0, 10), "past": past},
        {"y": reals(2, 0, 20), "state": past},
    )
    x, w = reals(2, 3, 2), reals(3, 1, 4)
    padded = np.pad(x, [(0, 0), (0, 0), (3, 0)])
    y = sum(w[:, :, tap] * padded[:, :, tap : tap + 2] for tap in range(4))
    nodes = "y, state = CausalConvWithState(x, w)"
    yield Case("causal_conv", 27, nodes, {"x": x, "w": w}, {"y": y, "state": padded[:, :, 2:]}, ("w",))


FAMILIES = [attention, microsoft_attention, rotary_embedding, layers_with_state]
