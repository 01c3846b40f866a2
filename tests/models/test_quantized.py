"""Quantized networks: ONNX Runtime's files in each form, and our own quantizer against theirs."""

import numpy as np
import onnx
import pytest

from accuracy import parts_of, relative_error
from catalog import INPUT_NAME, MODELS, SEEDED, WEIGHTS_KEY, Export, export_missing
from images import seeded_images
from oracle import ask_oracle_about
from photos import FOR_CALIBRATION, HELD_OUT, views_of
from quantized import QUANTIZED, calibration_for, quantize_statically
from telemetry import import_without_telemetry
from workloads import workload_of


def exported(name):
    export = Export(MODELS[name], "torchscript")
    export_missing([export])
    return export.path


@pytest.fixture
def run(graphopt, tmp_path):
    def outputs(path, *feed):
        files = [tmp_path / f"input_{index}.npy" for index in range(len(feed))]
        for file, tensor in zip(files, feed, strict=True):
            np.save(file, tensor)
        return [
            np.load(output["file"])
            for output in graphopt("run", path, "-i", *files, "-o", tmp_path)["outputs"]
        ]

    return outputs


@pytest.fixture
def quantize(graphopt, tmp_path):
    def written(path, samples):
        (tmp_path / "samples").mkdir()
        for index, sample in enumerate(samples):
            np.save(tmp_path / "samples" / f"{index}.npy", sample)
        graphopt("quantize", path, "--calibration", tmp_path / "samples", "-o", tmp_path / "ours.onnx")
        onnx.checker.check_model(tmp_path / "ours.onnx", full_check=True)
        return tmp_path / "ours.onnx"

    return written


def oracle(path, images):
    return ask_oracle_about(path, SEEDED, [images]).outputs[0]


@pytest.mark.parametrize("name", QUANTIZED)
def test_the_benchmarks_files_are_as_close_to_float32_as_the_oracle_makes_them(run, name):
    workload = workload_of(QUANTIZED[name], "torchscript", batch=1)

    assert workload.expectation.mismatches(run(workload.path, *workload.feed)) == []


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize(
    ("tensors", "weights"), [("QUInt8", "QInt8"), ("QInt8", "QInt8"), ("QUInt8", "QUInt8")]
)
@pytest.mark.parametrize("name", ["resnet18", "googlenet", "efficientnet_b0"])
def test_each_form_runs_on_integer_kernels(graphopt, run, tmp_path, name, form, tensors, weights):
    tools = import_without_telemetry("onnxruntime.quantization")
    source, samples = exported(name), calibration_for(MODELS[name])[:2]
    path = quantize_statically(
        source,
        tmp_path / "theirs.onnx",
        samples,
        quant_format=tools.QuantFormat[form],
        activation_type=tools.QuantType[tensors],
        weight_type=tools.QuantType[weights],
        per_channel=weights == "QInt8",
        reduce_range=form == "QOperator",  # Or else the oracle's own kernels may saturate.
    )

    exact = oracle(source, samples[0])
    assert relative_error(run(path, samples[0])[0], exact) < 1.25 * relative_error(
        oracle(path, samples[0]), exact
    )
    assert all(
        step["integer"] for step in graphopt("inspect", path)["plan"]["steps"] if step["multiply_adds"]
    )


def test_our_resnet50_is_closer_on_unseen_photos_and_runs_in_onnx_runtime(run, quantize, tmp_path):
    source = exported("resnet50")
    if {entry.key: entry.value for entry in onnx.load(source).metadata_props}[WEIGHTS_KEY] == SEEDED:
        pytest.skip("the trained weights cannot be fetched")
    samples, unseen = views_of(FOR_CALIBRATION, 224, count=8), views_of(HELD_OUT, 224, count=4)
    ours, theirs = quantize(source, samples), quantize_statically(source, tmp_path / "theirs.onnx", samples)
    onnxruntime = import_without_telemetry("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")

    def their_logits(path):
        session = onnxruntime.InferenceSession(path, options)
        return np.concatenate([session.run(None, {INPUT_NAME: view})[0] for view in unseen])

    exact = their_logits(source)
    errors = {
        "ours": relative_error(np.concatenate([run(ours, view)[0] for view in unseen]), exact),
        "ours in ONNX Runtime": relative_error(their_logits(ours), exact),
        "theirs": relative_error(their_logits(theirs), exact),
    }
    print(errors)
    assert max(errors.values()) == errors["theirs"]


def test_yolo_keeps_its_scores_where_the_usual_quantizer_erases_them(graphopt, run, quantize, tmp_path):
    model, source = MODELS["yolov8n"], exported("yolov8n")
    ours = quantize(source, calibration_for(model))
    theirs = quantize_statically(source, tmp_path / "theirs.onnx", calibration_for(model))
    images = seeded_images(model.input_shape(), seed=1)

    def error_of(path):
        scores, exact = (parts_of(model, run(file, images)[0])["scores"] for file in (path, source))
        print(path.name, error := relative_error(scores, exact))
        return error

    assert error_of(ours) < 0.1
    assert error_of(theirs) > 0.9
    assert graphopt("inspect", ours)["warnings"] == []
    assert "(Concat)" in graphopt("inspect", theirs)["warnings"][0]
