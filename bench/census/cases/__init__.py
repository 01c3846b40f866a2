"""The cases of each op in the operator table, by families."""

import re
from collections.abc import Iterable

from catalog import ROOT
from census.case import Case
from census.cases import (
    control,
    elementwise,
    images,
    indexing,
    layers,
    narrow,
    products,
    quantized,
    reductions,
)

_FAMILIES = (control, elementwise, images, indexing, layers, narrow, products, quantized, reductions)

WITHOUT_CASES = {
    "Constant": "it is read at the load, and never runs",
    "ImageDecoder": "neither peer has it",
}


def table_ops() -> list[str]:
    table = (ROOT / "docs" / "operators.md").read_text().partition("<!-- Generated")[2]
    return re.findall(r"^\| (\S+) \| \d", table, re.MULTILINE)


def all_cases() -> list[Case]:
    return [case for family in _FAMILIES for case in family.cases()]


def cases_of(ops: Iterable[str]) -> list[Case]:
    cases = all_cases()
    return [case for op in ops for case in cases if case.op == op]
