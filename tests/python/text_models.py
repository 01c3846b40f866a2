import onnx.parser

ENDLESS = """(float[1] x) => (float[1] y) <bool yes = {1}> {
    y = Loop <body = again (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
        on = Identity(go)  b = Neg(a) }> ("", yes, x) }"""
NEGATION = "(float[N,2] x) => (float[N,2] y) { i = Identity(x)  y = Neg(i) }"


def model(graph=NEGATION):
    """`graph` is in ONNX's own text form, from its inputs on."""
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 21]> model {graph}'
    ).SerializeToString()
