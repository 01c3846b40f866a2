"""Replaces the generated sections of a Markdown page."""

import re
from collections.abc import Mapping

_SECTION = re.compile(r"(<!-- make bench: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_sections(page: str, sections: Mapping[str, str]) -> str:
    """The page must have one pair of markers for each section and no other, so that no old figure stays."""
    marked = [match[2] for match in _SECTION.finditer(page)]
    if sorted(marked) != sorted(sections):
        raise ValueError(f"the page marks the sections {marked}, and the run has {list(sections)}")
    return _SECTION.sub(lambda match: f"{match[1]}\n{sections[match[2]]}\n\n{match[3]}", page)
