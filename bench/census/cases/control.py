"""Control flow, sequences, optionals and strings."""

from collections.abc import Iterator

from census.case import Case, Keywords, graph, node
from census.cases.sizes import MAP, TOKENS
from census.operands import Operand, drawn, fed, integers, normal, weights

_BRANCHES = """
    y = If(flag) <then_branch = yes () => (float[] a) { a = Relu(x) },
                  else_branch = no () => (float[] b) { b = Neg(x) }>"""
_SLICING_LOOP = """
    y = Loop(count, yes) <body = step (int64 n, bool go) => (bool on, float[] out) {
        on = Identity(go)  begin = Unsqueeze(n, zero)  end = Add(begin, one)
        row = Slice(x, begin, end, zero)  product = MatMul(row, w)  out = Tanh(product) }>"""
_CARRYING_LOOP = """
    y = Loop(count, yes, x) <body = step (int64 n, bool go, float[] h) => (bool on, float[] next) {
        on = Identity(go)  half = Mul(h, rate)  next = Add(half, x) }>"""
_SCAN = """
    last, y = Scan(h0, x) <num_scan_inputs = 1,
                           body = step (float[] h, float[] row) => (float[] next, float[] out) {
        kept = Mul(h, rate)  next = Add(kept, row)  out = Identity(next) }>"""
_APPENDING_LOOP = """
    empty = SequenceEmpty()
    all = Loop(count, yes, empty) <body = f (int64 n, bool go, seq(float[]) s) => (bool on, seq(float[]) t) {
        on = Identity(go)  row = Gather(x, n)  t = SequenceInsert(s, row) }>
    y = ConcatFromSequence<axis = 0, new_axis = 1>(all)"""
_RECTIFIER = "f (float[] a) => (float[] b) { b = Relu(a) }"
_SPLIT = "s = SplitToSequence<axis = 1>(x)"
_JOIN = "y = ConcatFromSequence<axis = 1>(t)"
# Each takes x apart, or wraps it, and gives a tensor.
_CONTAINERS = {
    "ConcatFromSequence": "s = SequenceConstruct(x, x)  y = ConcatFromSequence<axis = -1, new_axis = 1>(s)",
    "SequenceConstruct": f"t = SequenceConstruct(x, x)  {_JOIN}",
    "SplitToSequence": f"{_SPLIT}  y = ConcatFromSequence<axis = 0>(s)",
    "SequenceAt": f"{_SPLIT}  y = SequenceAt(s, position)",
    "SequenceErase": f"{_SPLIT}  t = SequenceErase(s, position)  {_JOIN}",
    "SequenceInsert": f"{_SPLIT}  t = SequenceInsert(s, x, position)  {_JOIN}",
    "SequenceLength": f"{_SPLIT}  y = SequenceLength(s)",
    "SequenceMap": f"{_SPLIT}  t = SequenceMap(s) <body = {_RECTIFIER}>  {_JOIN}",
    "Optional": "o = Optional(x)  e = OptionalGetElement(o)  y = Relu(e)",
    "OptionalGetElement": "o = Optional(x)  y = OptionalGetElement(o)",
    "OptionalHasElement": "o = Optional(x)  y = OptionalHasElement(o)",
}


def _control_flow() -> Iterator[Case]:
    for shape in (MAP, TOKENS):
        yield graph("If", "one op in each branch", _BRANCHES, flag=fed(True), x=normal(*shape))
        for op, body in _CONTAINERS.items():
            position: Keywords = {"position": fed(3)} if "position" in body else {}
            yield graph(op, "between tensors", body, x=normal(*shape), **position)
    for steps, width in ((300, 64), (50, 512)):
        x, w = normal(steps, width), weights(width, width)
        loop: Keywords = {"count": steps, "yes": True}
        yield graph("Loop", "slices by its counter", _SLICING_LOOP, x=x, w=w, zero=[0], one=[1], **loop)
        yield graph("Loop", "carries a state", _CARRYING_LOOP, x=x, rate=0.5, **loop)
        yield graph("Scan", "a linear recurrence", _SCAN, h0=normal(width), x=x, rate=0.5)
        yield graph("SequenceEmpty", "filled by a loop", _APPENDING_LOOP, x=x, **loop)


def _texts(count: int, words: int) -> Operand:
    vocabulary = ["the", "Quick", "brown", "fox", "of", "2024", "jumps"]
    return drawn(
        (count,), "string", lambda random: [" ".join(random.choice(vocabulary, words)) for _ in range(count)]
    )


def _strings() -> Iterator[Case]:
    for count in (32, 1000):
        yield node("RegexFullMatch", _texts(count, 8), pattern=r".*\d+.*")
        yield node("StringConcat", _texts(count, 4), _texts(count, 4))
        yield node("StringSplit", _texts(count, 8), delimiter=" ", outputs=2)
        normalizing: Keywords = {"case_change_action": "LOWER", "stopwords": ["the", "of"], "locale": "C"}
        yield node("StringNormalizer", _texts(count, 1), **normalizing)
    grams: Keywords = {
        "pool_int64s": [*range(500), *(token for first in range(500) for token in (first, first * 7 % 500))],
        "ngram_counts": [0, 500],
        "ngram_indexes": list(range(1000)),
    }
    for batch, skips in ((1, 0), (32, 2)):
        lengths: Keywords = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": skips}
        yield node("TfIdfVectorizer", integers(0, 600, batch, 256), mode="TF", **lengths, **grams)


def cases() -> list[Case]:
    return [*_control_flow(), *_strings()]
