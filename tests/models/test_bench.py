"""The side-by-side benchmark reports what it says, and nothing for a contestant that is wrong."""

import json
import sys

import pytest

import contestants
from catalog import MODELS, Export
from peers import PEERS
from race import run_race
from report import Conditions, as_json, as_markdown
from results import Profile, Race, Result
from worker_process import ContestantError

pytestmark = pytest.mark.usefixtures("exported")

small_model = pytest.mark.parametrize(
    "export", [Export(MODELS["mobilenet_v2"], "torchscript")], ids=["small"]
)


def result(name, round_ms):
    return Result(name, "1.0", round_ms, load_ms=1, load_and_first_run_ms=2, added_peak_bytes=3)


def test_ratio_pairs_the_rounds_of_the_faster_rival():
    peers = [result("onnxruntime", [5, 60, 120]), result("openvino", [30, 30, 80]), result("ncnn", [1, 1, 1])]

    ratio = Race("model", 1, result("graphopt", [10, 20, 40]), peers, Profile(0, 1, 1, 1)).ratio

    assert (ratio.peer, ratio.lower_quartile, ratio.median, ratio.upper_quartile) == (
        "openvino",
        1.75,
        2,
        2.5,
    )


@small_model
def test_every_contestant_is_measured_and_reported(bin_dir, export):
    ours = contestants.graphopt(bin_dir, [])
    variants = [contestants.variant(name, ours) for name in contestants.VARIANTS]
    field = [ours, *variants, *map(contestants.peer, PEERS)]

    race = run_race(export.model, export.exporter, field, threads=0, rounds=2, loads=1)

    conditions = Conditions(export.exporter, rounds=2, loads=1, disabled_passes=[])
    (entry,) = json.loads(as_json([race], conditions))["races"]
    assert entry["threads"] >= 1
    assert [contestant["name"] for contestant in entry["contestants"]] == [
        c.name for c in field if c.takes(export.model)
    ]
    assert 0 < entry["live_bytes"] <= entry["arena_bytes"]
    assert entry["bound_ms"] > 0
    for contestant in entry["contestants"]:
        assert len(contestant["round_ms"]) == 2
        assert 0 < contestant["load_ms"] < contestant["load_and_first_run_ms"]
        assert contestant["added_peak_bytes"] > export.path.stat().st_size / 2
    assert f"{race.ratio.median:.2f}x" in as_markdown([race], conditions)


@small_model
def test_a_wrong_answer_stops_the_race(export):
    answers_zeros = """
import sys, numpy
print("1.0", flush=True)
for request, *arguments in map(str.split, sys.stdin):
    if request == "save":
        numpy.save(f"{arguments[0]}/output_0.npy", numpy.zeros((1, 1000), "float32"))
    print("1 1" if request == "load" else "1", flush=True)
"""
    field = [contestants.Contestant("zeros", (sys.executable, "-c", answers_zeros))]

    with pytest.raises(ContestantError, match="zeros is wrong"):
        run_race(export.model, export.exporter, field, threads=1, rounds=2, loads=1)


@small_model
def test_a_peer_that_cannot_take_a_model_is_withdrawn(bin_dir, export):
    broken = contestants.Contestant("broken", (sys.executable, "-c", ""), convert=lambda model, *_: model)

    race = run_race(
        export.model,
        export.exporter,
        [contestants.graphopt(bin_dir, []), broken],
        threads=1,
        rounds=2,
        loads=1,
    )

    conditions = Conditions(export.exporter, rounds=2, loads=1, disabled_passes=[])
    assert "No broken on mobilenet_v2: broken ended with status 0" in as_markdown([race], conditions)


@small_model
def test_a_worker_that_fails_stops_the_race(bin_dir, export, capfd):
    with pytest.raises(ContestantError, match="graphopt ended with status 1"):
        run_race(
            export.model,
            export.exporter,
            [contestants.graphopt(bin_dir, ["NoSuchPass"])],
            threads=1,
            rounds=2,
            loads=1,
        )

    assert "NoSuchPass" in capfd.readouterr().err
