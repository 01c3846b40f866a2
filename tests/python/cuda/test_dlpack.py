"""CUDA tensors through DLPack. The doubles put a stream's work off, so a missing wait shows."""

import ctypes
import gc
import sys
import weakref

import numpy as np
import pytest
from pretended_cuda import DLTensor, GpuArray, OldGpuArray, Stream, call, download, install_wheels, new

import graphopt
from text_models import model

X = np.arange(-3, 3, dtype=np.float32).reshape(3, 2)
STREAMS = {"none": lambda: None, "default": lambda: 0, "per-thread": lambda: 2, "own": Stream}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    sys.path.insert(0, str(install_wheels(tmp_path_factory.mktemp("site"), 13)))
    call("cuCtxPushCurrent_v2", new("cuDevicePrimaryCtxRetain", 0))
    session = graphopt.Session(model(), backend="cuda")
    session.run({"x": X})  # The first run records, and that waits.
    yield session
    call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


@pytest.fixture(params=STREAMS.values(), ids=STREAMS)
def stream(request, session):
    return request.param()


@pytest.mark.parametrize(
    "array", [GpuArray, OldGpuArray, lambda x: GpuArray(x, (13, 0))], ids=["1.0", "old", "managed"]
)
def test_an_input_is_waited_for(session, stream, array):
    np.testing.assert_array_equal(session.run({"x": array(X)}, stream=stream)[0], -X)


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_an_output_is_ready_in_the_consumer_s_stream(session, stream, max_version):
    (y,) = session.run({"x": GpuArray(X)}, stream=stream, outputs_on_device=True)
    consumer = Stream()
    capsule = y.__dlpack__(stream=consumer.handle.value, max_version=max_version)
    assert ("versioned" in repr(capsule)) == bool(max_version)
    tensor = DLTensor.of(capsule)
    assert (tensor.kind, tensor.index) == y.__dlpack_device__() == (2, 0)
    np.testing.assert_array_equal(download(tensor.data, X, consumer), -X)


def test_a_consumer_may_decline_to_wait(session):
    stream = Stream()
    (y,) = session.run({"x": GpuArray(X)}, stream=stream, outputs_on_device=True)
    capsule = y.__dlpack__(stream=-1)
    assert np.isnan(download(DLTensor.of(capsule).data, X, Stream())).all()
    np.testing.assert_array_equal(download(DLTensor.of(capsule).data, X, stream), -X)


def test_an_output_is_ready_for_the_host_and_for_a_run_in_another_stream(session, stream):
    y = session.to_device(np.zeros_like(X))
    session.run({"x": GpuArray(X)}, [y], stream=Stream())
    (z,) = session.run({"x": y}, stream=stream, outputs_on_device=True)
    np.testing.assert_array_equal(z.numpy(), X)


def test_a_run_writes_into_another_library_s_array(session):
    stream, y = Stream(), GpuArray(np.zeros_like(X))
    assert session.run({"x": GpuArray(X)}, [y], stream=stream)[0] is y
    np.testing.assert_array_equal(download(y.pointer.value, X, stream), -X)


def test_a_capsule_keeps_the_memory_and_a_run_keeps_no_input(session):
    x = GpuArray(X)
    exported = weakref.ref(x.view)
    capsule = session.run({"x": x}, outputs_on_device=True)[0].__dlpack__()
    del x
    gc.collect()
    assert exported() is None
    # The double refuses to read memory that was freed.
    np.testing.assert_array_equal(download(DLTensor.of(capsule).data, X, Stream()), -X)


def test_a_copy_has_its_own_memory(session):
    x = session.to_device(X)
    same, copy = x.__dlpack__(), x.__dlpack__(copy=True)
    assert DLTensor.of(same).data != DLTensor.of(copy).data
    np.testing.assert_array_equal(download(DLTensor.of(copy).data, X, Stream()), X)


def test_a_read_only_array_is_an_input_only(session):
    x = GpuArray(X)
    x.view.flags.writeable = False
    np.testing.assert_array_equal(session.run({"x": x})[0], -X)
    with pytest.raises(graphopt.Error, match="the buffer for 'y' cannot be used: it is read-only"):
        session.run({"x": X}, [x])


def test_a_strided_array_is_refused(session):
    x = GpuArray(X.reshape(2, 3))
    x.view = x.view.T
    with pytest.raises(graphopt.Error, match="the input 'x' cannot be used: it is not contiguous"):
        session.run({"x": x})
    with pytest.raises(graphopt.Error, match="the buffer for 'y' cannot be used: it is not contiguous"):
        session.run({"x": X}, [x])


def test_an_array_that_is_elsewhere_is_refused(session):
    with pytest.raises(graphopt.Error, match="it is on cuda:1, but the session runs on cuda:0"):
        session.run({"x": GpuArray(X, (2, 1))})
    with pytest.raises(graphopt.Error, match="it is on cuda:0, but the session runs on cpu"):
        graphopt.Session(model()).run({"x": GpuArray(X)})
    mislabelled = GpuArray(X)
    mislabelled.view = X.copy()
    with pytest.raises(graphopt.Error, match="is host memory"):
        session.run({"x": mislabelled})
    with pytest.raises(graphopt.Error, match="on the CPU"):
        graphopt.SessionOptions().add_initializer("x", GpuArray(X))


@pytest.mark.parametrize("wrong", [-1, 1.5, "fast", True])
def test_a_wrong_stream_is_refused(session, wrong):
    with pytest.raises(graphopt.Error, match="a stream is a CUDA handle"):
        session.run({"x": X}, stream=wrong)


@pytest.mark.usefixtures("session")
def test_onnx_runtime_s_binding_keeps_values_on_the_device():
    assert graphopt.get_available_providers()[0] == "CUDAExecutionProvider"
    session = graphopt.InferenceSession(model(), providers=["CUDAExecutionProvider"], enable_fallback=0)
    x = graphopt.OrtValue.ortvalue_from_shape_and_type(X.shape, np.float32, "cuda")
    x.update_inplace(X)
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, x.shape(), x.data_ptr())
    binding.bind_output("y", "cuda")
    session.run_with_iobinding(binding)
    (y,) = binding.get_outputs()
    assert y.device_name() == "cuda"
    np.testing.assert_array_equal(y.numpy(), -X)

    binding.bind_ortvalue_input("x", graphopt.OrtValue.from_dlpack(GpuArray(2 * X)))
    binding.bind_ortvalue_output("y", x)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(x.numpy(), -2 * X)
