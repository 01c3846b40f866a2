"""Inputs from NumPy's .npz archives."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from command import call, failure, first_output
from tiny_models import difference_and_sum, identity, npy, pb, random

A, B = random(2, 3), random(2, 3, seed=1)


def difference(*files, names=("a", "b")):
    return first_output(difference_and_sum(names=names), "-i", *files)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_go_to_the_inputs_of_their_names(save):
    save("both.npz", **{"in/b": np.asfortranarray(B), "a": A.astype(">f4")})
    np.testing.assert_array_equal(difference("both.npz", names=("a", "in/b")), A - B)


def test_a_large_compressed_array_arrives_whole():
    x = np.repeat(random(50_000), 7)
    np.savez_compressed("x.npz", x)
    np.testing.assert_array_equal(first_output(identity(x.shape), "-i", "x.npz"), x)


def test_arrays_without_names_go_by_order_and_mix_with_other_files():
    np.savez("ordered.npz", A, B)
    np.savez("lone.npz", anything=B)
    np.savez("both.npz", a=B, b=B)
    npy("a.npy", A)
    for files in (["ordered.npz"], ["a.npy", "lone.npz"], ["b=lone.npz", "a.npy"], ["b=both.npz", "a.npy"]):
        np.testing.assert_array_equal(difference(*files), A - B)


def test_extensions_take_any_letter_case():
    np.savez("b.npz", b=B)
    Path("b.npz").rename("B.NPZ")
    for file in (Path(npy("a.npy", A)).rename("A.Npy"), pb("A.PB", A)):
        np.testing.assert_array_equal(difference(file, "B.NPZ"), A - B)


def test_arrays_that_fit_no_input_are_named():
    np.savez("more.npz", a=A, b=B, labels=[1])
    _, messages = call("run", difference_and_sum(), "-i", "more.npz", status=0)
    assert 'the array "labels" in "more.npz" is passed over' in messages
    assert 'none is named "x"' in failure("run", identity([2, 3]), "-i", "x=more.npz")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damage_is_noticed(save):
    save("x.npz", x=random(999))
    whole = Path("x.npz").read_bytes()
    for damaged in (whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:], whole[:2000], b""):
        Path("x.npz").write_bytes(damaged)
        assert "damaged" in failure("run", identity([999]), "-i", "x.npz")


def test_other_archives_are_refused():
    with zipfile.ZipFile("x.npz", "w") as archive:
        archive.writestr("data.pkl", "")
    assert '"data.pkl" in it is no .npy file' in failure("run", identity([2]), "-i", "x.npz")
    np.savez("x.npz", x=np.array([{}]))
    assert 'the array "x"' in failure("run", identity([2]), "-i", "x.npz")
