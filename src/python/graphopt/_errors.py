"""The one exception of the library's."""


class Error(RuntimeError):
    """`code` is the kind of failure in words, such as "invalid input" or "cancelled"."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message, code)  # Both, so that it can be pickled.
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])
