"""What `make bench` writes into the performance page and the README, from invented results."""

import shutil

import pytest

from catalog import ROOT
from effort import QUICK
from pages import with_sections
from report import Conditions, sections
from results import Profile, Race, Result
from suite import SCENARIOS, write_pages

CONDITIONS = Conditions(QUICK, processor="Abacus 9", day="2001-02-03")
SCENARIO_TEXTS = {name: f"The {name} figures." for name in SCENARIOS}


def race(model, threads, withdrawn=None, **round_ms):
    ours, *others = (
        Result(name, "7.7", times, load_ms=1, load_and_first_run_ms=21 + index, added_peak_bytes=33e6)
        for index, (name, times) in enumerate(round_ms.items())
    )
    return Race(model, threads, ours, others, Profile(0, 5, 2e6, 2e6), withdrawn or {}, "int8" in model)


RACES = [
    race("yolov8n", 1, graphopt=[10, 10], onnxruntime=[30, 30], mnn=[15, 15]),
    race("yolov8n", 2, graphopt=[6, 6], cached=[], tuned=[3, 3], onnxruntime=[12, 12], mnn=[18, 18]),
    race("bert-128", 1, {"mnn": "its converter fails"}, graphopt=[50, 50], onnxruntime=[40, 40]),
    race("bert-128", 2, {"mnn": "its converter fails"}, graphopt=[20, 20], onnxruntime=[22, 22]),
    race("resnet50-int8", 1, graphopt=[4, 4], float32=[2, 2], openvino=[12, 12]),
]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "docs").mkdir()
    for page in ("README.md", "docs/performance.md"):
        shutil.copy(ROOT / page, tmp_path / page)
    write_pages(tmp_path, RACES, SCENARIO_TEXTS, CONDITIONS)
    return tmp_path


def test_the_ratio_pairs_the_rounds_of_the_one_fastest_peer():
    times = {"tuned": [1, 1, 1], "onnxruntime": [5, 60, 120], "ncnn": [30, 30, 80]}

    ratio = race("model", 1, graphopt=[10, 20, 40], **times).ratio

    assert (ratio.peer, ratio.lower_quartile, ratio.median, ratio.upper_quartile) == ("ncnn", 1.75, 2, 2.5)


def test_the_page_gets_the_tables_and_their_conditions(root):
    lines = (root / "docs/performance.md").read_text().splitlines()

    for line in (
        "- Machine: Abacus 9",
        "- Date: 2001-02-03",
        "- Versions: graphopt 7.7, ONNX Runtime 7.7, OpenVINO 7.7, MNN 7.7",
        "| YOLOv8n | 1 | 5.0 | 10.0 | 30.0 | 15.0 | 1.50 (1.50-1.50) |",
        "| BERT-base (128 tokens) | 1 | 5.0 | 50.0 | 40.0 | - | 0.80 (0.80-0.80) |",
        "- MNN is left out where its converter fails: BERT-base (128 tokens).",
        "| ResNet-50 (int8) | 1 | 5.0 | 4.0 | 2.0 | 12.0 | 3.00 (3.00-3.00) |",
        "| YOLOv8n | 2 | 0.50 |",
        "| YOLOv8n | 2 | 21 | 22 | 24 | 25 | - |",
        *SCENARIO_TEXTS.values(),
    ):
        assert line in lines


def test_the_readme_gets_the_same_ratios_and_says_where_a_peer_wins(root):
    readme = (root / "README.md").read_text()

    assert "on Abacus 9:" in readme
    assert "| 1 | 1.50x | 0.80x |\n| 2 | 2.00x | 1.10x |" in readme
    assert "The 2 float32 cases range from 0.80x to 2.00x." in readme
    assert "at some thread count, on BERT-base (128 tokens)." in readme


def test_only_the_marked_sections_change(root):
    empty = dict.fromkeys([*sections(RACES, CONDITIONS), *SCENARIOS], "")
    before, after = ((folder / "docs/performance.md").read_text() for folder in (ROOT, root))

    assert before != after
    assert with_sections(before, empty) == with_sections(after, empty)


@pytest.mark.parametrize("given", [{}, {"old": "", "new": ""}])
def test_sections_and_markers_must_match(given):
    with pytest.raises(ValueError, match=r"marks the sections \['old'\]"):
        with_sections("<!-- make bench: old -->\n1 ms\n<!-- end -->", given)
