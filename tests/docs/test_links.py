"""Every link, anchor and path in the docs exists, and so does every page that the code names."""

import re
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
SOURCE_FOLDERS = ("backends", "bench", "cmake", "include", "models", "passes", "src", "tests")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@each_page
def test_paths_exist(page):
    """Those that start at the top of the checkout, in backquotes or in a command."""
    commands = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    code = " ".join([*re.findall(r"`([^`\n]+)`", prose_of(page)), *commands])
    paths = re.findall(rf"(?<!\S)(?:docs|{'|'.join(SOURCE_FOLDERS)})/[\w./*-]+", code)
    assert [path for path in paths if not any(CHECKOUT.glob(path.rstrip("/")))] == []


def test_the_readme_links_every_page():
    linked = re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text())
    assert set(linked) == {page.name for page in PAGES[1:]}


def test_the_code_names_only_pages_that_exist():
    files = [*CHECKOUT.iterdir(), *(file for name in SOURCE_FOLDERS for file in (CHECKOUT / name).rglob("*"))]
    named = {
        (str(file.relative_to(CHECKOUT)), page.decode())
        for file in files
        if file.is_file() and file.suffix != ".pyc"
        for page in re.findall(rb"docs/[\w-]+\.md", file.read_bytes())
    }
    assert named
    assert sorted((file, page) for file, page in named if not (CHECKOUT / page).exists()) == []
