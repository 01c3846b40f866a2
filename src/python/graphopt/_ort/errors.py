"""ONNX Runtime's exception types. Each is a graphopt.Error too."""

from graphopt._errors import Error


def _named(name: str) -> type[Error]:
    return type(name, (Error,), {"__module__": __name__})


Fail = _named("Fail")
InvalidArgument = _named("InvalidArgument")
NoSuchFile = _named("NoSuchFile")
NoModel = _named("NoModel")
EngineError = _named("EngineError")
RuntimeException = _named("RuntimeException")
InvalidProtobuf = _named("InvalidProtobuf")
ModelLoaded = _named("ModelLoaded")
NotImplemented = _named("NotImplemented")
InvalidGraph = _named("InvalidGraph")
EPFail = _named("EPFail")


class MissingInputsError(Error, ValueError):
    """ONNX Runtime raises a plain ValueError."""


_BY_CODE = {
    "invalid argument": InvalidArgument,
    "invalid input": InvalidArgument,
    "file error": NoSuchFile,
    "invalid model": InvalidGraph,
    "unsupported": NotImplemented,
    "backend unavailable": EPFail,
    "device error": EPFail,
    "out of memory": RuntimeException,
}
_NOT_PROTOBUF = ("not an ONNX model", "truncated or damaged")


def translated(error: Error) -> Error:
    if type(error) is not Error:
        return error
    is_protobuf = not any(words in str(error) for words in _NOT_PROTOBUF)
    return (_BY_CODE.get(error.code, Fail) if is_protobuf else InvalidProtobuf)(str(error), error.code)


def refusal(what: str, advice: str) -> Error:
    return NotImplemented(f"graphopt has no {what}; {advice}", "unsupported")
