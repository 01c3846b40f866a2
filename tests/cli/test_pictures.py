"""The HTML report in a real browser, the graph in Graphviz, and the Chrome trace."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from selenium import webdriver

import tiny_models
from command import call, graphopt, graphopt_json, viewer
from tiny_models import AWKWARD_NAMES

SECTIONS = ["What each pass changed", "Time by step", "The arena over time", "The graph before and after"]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = viewer("chromium")
    # It opens our own files alone. Its sandbox does not start for root, which CI may be.
    for flag in ("headless=new", "no-sandbox", "disable-dev-shm-usage", "disable-background-networking"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(viewer("chromedriver"))) as driver:
        yield driver


def show(browser, report, scheme="light", width=1280):
    media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
    screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get(Path(report).absolute().as_uri())


def each(browser, selector, expression="e.textContent"):
    return browser.execute_script(
        f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})", selector
    )


def luminance(colour):
    red, green, blue = (
        (int(part) / 255) ** 2.2 for part in colour.removeprefix("rgb(").removesuffix(")").split(",")
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.fixture
def report():
    graphopt("profile", tiny_models.awkwardly_named(), "--runs", 2, "--report", "report.html")
    return "report.html"


def test_the_report_stands_alone(browser, report):
    show(browser, report)
    assert each(browser, "h2") == each(browser, "nav a") == SECTIONS
    assert all(each(browser, "nav a", "document.querySelector(e.hash) !== null"))
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []
    assert "BatchNormalization" in next(row for row in each(browser, "#part1 tr") if "ConvBNFusion" in row)
    assert max(each(browser, "#part2 rect", "e.getBoundingClientRect().width")) > 100
    assert each(browser, "#part4 h3")[0] == "As imported: 3 nodes"


def test_names_stay_text_in_the_report(browser, report):
    show(browser, report)
    assert browser.title == "<b>&amp;.onnx · graphopt"
    assert each(browser, "script, img, h1 *") == []
    assert set(AWKWARD_NAMES) <= set(each(browser, "#part4 bdi"))
    assert ", ".join(AWKWARD_NAMES) in each(browser, "#part2 bdi", "e.title")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_can_be_read(browser, report, scheme):
    show(browser, report, scheme)
    paper = luminance(each(browser, "body", "getComputedStyle(e).backgroundColor")[0])
    assert (paper > 0.5) == (scheme == "light")
    colours = each(browser, "h1, a, th, td, td span, p, b", "getComputedStyle(e).color")
    for colour in {*colours, *each(browser, "svg text", "getComputedStyle(e).fill")}:
        darker, lighter = sorted([paper, luminance(colour)])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, colour


@pytest.mark.parametrize("width", [400, 1280])
def test_the_page_does_not_scroll_sideways(browser, report, width):
    show(browser, report, width=width)
    assert each(browser, "html", "e.scrollWidth <= e.clientWidth") == [True]


def test_a_selections_curves_are_labelled_and_whole(browser):
    passes = ("--passes", "ConvBNFusion,ConvActivationFusion,GeluFusion", "--objective", "compile")
    output, _ = call("select-passes", tiny_models.awkwardly_named(), *passes, "-o", ".", "--json", status=0)
    levels = json.loads(output)["levels"]
    show(browser, "report.html")

    assert each(browser, "h2") == ["Which passes pay", *SECTIONS]
    assert len(each(browser, "#part1 circle")) == 3 * len(levels)
    labels = " ".join(each(browser, "#part1 svg text.bold"))
    assert all(name in labels for level in levels if level["selected"] for name in level["added"])
    is_inside = (
        "(a => b => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom)"
        "(e.getBoundingClientRect())(e.ownerSVGElement.getBoundingClientRect())"
    )
    assert all(each(browser, "svg text", is_inside))


@pytest.mark.parametrize("flag", ["--draw", "--draw-imported"])
def test_names_stay_text_in_graphviz(flag):
    graphopt("inspect", tiny_models.awkwardly_named(), flag, "graph.dot")
    drawn = subprocess.run([viewer("dot"), "-Tsvg", "graph.dot"], capture_output=True, check=True)
    picture = ElementTree.fromstring(drawn.stdout)
    nodes = picture.findall(".//{*}g[@class='node']")

    assert set(AWKWARD_NAMES) <= {label.text for label in picture.findall(".//{*}text")}
    assert len(picture.findall(".//{*}g[@class='edge']")) == len(nodes) - 1
    assert ("BatchNormalization" in picture.itertext()) == (flag == "--draw-imported")


def test_the_trace_has_each_step_of_each_run_in_turn():
    arguments = ("--passes", "none", "--runs", 3, "--trace", "trace.json")
    profile = graphopt_json("profile", tiny_models.awkwardly_named(), *arguments)
    spans = [
        event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    steps = [span for span in spans if span["cat"] != "run"]

    assert [span["name"] for span in spans if span["cat"] == "run"] == ["run 1", "run 2", "run 3"]
    assert [step["name"] for step in steps] == AWKWARD_NAMES * 3
    assert [step["ts"] + step["dur"] for step in steps[:-1]] == pytest.approx(
        [step["ts"] for step in steps[1:]]
    )
    median = sorted(step["dur"] for step in steps[::3])[1]
    assert median == pytest.approx(1000 * profile["steps"][0]["milliseconds"])
