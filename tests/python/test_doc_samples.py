"""Each page's Python blocks run, in their order."""

import re
from pathlib import Path

import pytest

from text_models import model

CHECKOUT = Path(__file__).parents[2]
PAGES = [
    page for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")] if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = "(float[1,3,224,224] images) => (float[1,1000] scores) <int64[2] size = {1, 1000}> {%s}"
    Path("resnet50.onnx").write_bytes(
        model(graph % "m = ReduceMean<keepdims=0>(images)  scores = Expand(m, size)")
    )
    names = {}
    for code in re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        exec(code, names)
    assert names["scores"].shape == (1, 1000)
