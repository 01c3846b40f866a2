"""The side-by-side benchmark reports what it says, and nothing for a contestant that is wrong."""

import json
import sys

import pytest

import contestants
from catalog import MODELS, Export
from effort import Effort
from peers import PEERS
from race import run_race
from report import Conditions, as_json, as_markdown
from worker_process import ContestantError

pytestmark = pytest.mark.usefixtures("exported")

small_model = pytest.mark.parametrize(
    "export", [Export(MODELS["mobilenet_v2"], "torchscript")], ids=["small"]
)


_BRIEF = Effort(rounds=2, loads=1)


@small_model
def test_every_contestant_is_measured_and_reported(bin_dir, export):
    ours = contestants.graphopt(bin_dir, [])
    variants = [contestants.variant(name, ours) for name in contestants.VARIANTS]
    field = [ours, *variants, *map(contestants.peer, PEERS)]

    race = run_race(export.model, export.exporter, field, threads=0, effort=_BRIEF)

    conditions = Conditions(_BRIEF)
    (entry,) = json.loads(as_json([race], conditions))["races"]
    assert entry["threads"] >= 1
    assert [contestant["name"] for contestant in entry["contestants"]] == [
        c.name for c in field if c.takes(export.model)
    ]
    assert 0 < entry["live_bytes"] <= entry["arena_bytes"]
    assert entry["bound_ms"] > 0
    for contestant in entry["contestants"]:
        assert len(contestant["round_ms"]) == (0 if contestant["name"] == "cached" else 2)
        assert 0 < contestant["load_ms"] < contestant["load_and_first_run_ms"]
        assert contestant["added_peak_bytes"] > export.path.stat().st_size / 2
    assert f"{race.ratio.median:.2f} (" in as_markdown([race], conditions)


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
        run_race(export.model, export.exporter, field, threads=1, effort=_BRIEF)


@small_model
def test_a_peer_that_cannot_take_a_model_is_withdrawn(bin_dir, export):
    broken = contestants.Contestant("broken", (sys.executable, "-c", ""), is_peer=True)

    race = run_race(
        export.model,
        export.exporter,
        [contestants.graphopt(bin_dir, []), broken],
        threads=1,
        effort=_BRIEF,
    )

    conditions = Conditions(_BRIEF)
    assert "broken is left out where it fails to run: MobileNetV2" in as_markdown([race], conditions)


@small_model
def test_a_worker_that_fails_stops_the_race(bin_dir, export, capfd):
    with pytest.raises(ContestantError, match="graphopt ended with status 1"):
        run_race(
            export.model,
            export.exporter,
            [contestants.graphopt(bin_dir, ["NoSuchPass"])],
            threads=1,
            effort=_BRIEF,
        )

    assert "NoSuchPass" in capfd.readouterr().err
