import ast
import logging
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import graphopt
from text_models import ENDLESS, model

ONES = {"x": np.ones((3, 2), np.float32)}


def test_a_session_describes_its_model_and_what_it_did(tmp_path):
    (tmp_path / "model.onnx").write_bytes(model())
    session = graphopt.Session(tmp_path / "model.onnx", threads=3)
    assert repr(session.inputs) == "(TensorInfo(name='x', type='float32', shape=['N', 2]),)"
    assert (session.threads, session.metadata.opsets) == (3, {"": 21})
    report = session.inspect({"x": (3, 2)})
    assert [each.name for each in report.passes if each.rewrites][:1] == ["EliminateIdentity"]
    assert [step.op for step in report.steps] == [step.op for step in session.profile(ONES, 1)] == ["Neg"]


def test_options_are_copied_saved_and_checked(tmp_path):
    options = graphopt.SessionOptions()
    options.passes.disable("EliminateIdentity").disable("NoopElimination")
    options.save(tmp_path / "options.toml")
    loaded = graphopt.SessionOptions().load(tmp_path / "options.toml")
    session = graphopt.Session(model(), loaded, strict=True, cache_dir=tmp_path)
    assert not loaded.strict
    assert "Identity" in session.inspect().graph
    with pytest.raises(graphopt.Error, match="prepare"):
        session.run(ONES)
    session.prepare({"x": (3, 2)})
    assert session.run(ONES)[0].sum() == -6
    with pytest.raises(graphopt.Error, match="unknown option 'thread'"):
        graphopt.Session(model(), thread=2)


def test_names_need_not_be_utf8():
    session = graphopt.Session(
        model("(float[1] xxxx) => (y) { y = Neg(xxxx) }").replace(b"xxxx", b"\xff\0ab")
    )
    assert session.run({session.inputs[0].name: [1]})[0] == -1


def test_an_error_can_cross_processes():
    with pytest.raises(graphopt.Error) as raised:
        graphopt.Session("no/such.onnx")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, str(copy)) == ("file error", str(raised.value))
    assert "no/such.onnx" in str(copy)


def test_python_goes_on_during_a_run():
    session = graphopt.Session(model(ENDLESS))
    is_running, seen, over = False, [], threading.Event()

    def watch():
        while not over.wait(0.001):
            seen.append(is_running)

    watcher = threading.Thread(target=watch)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # So that only a release lets the watcher in.
    try:
        watcher.start()
        x = np.ones(1, np.float32)
        is_running = True
        with pytest.raises(graphopt.Error, match="deadline"):
            session.run({"x": x}, timeout=0.5)
        is_running = False
    finally:
        over.set()
        sys.setswitchinterval(interval)
    assert sum(seen) > 3


def run_until_ctrl_c():
    """Presses it again and again, in case the run has not begun."""
    session = graphopt.Session(model(ENDLESS))
    over = threading.Event()

    def press():
        while not over.wait(0.05):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    presser = threading.Thread(target=press)
    try:
        presser.start()
        session.run({"x": np.ones(1, np.float32)})
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        over.set()
        presser.join()


@pytest.fixture
def sigint_restored():
    usual = signal.getsignal(signal.SIGINT)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.mark.usefixtures("sigint_restored")
def test_ctrl_c_stops_a_run():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run_until_ctrl_c()


@pytest.mark.usefixtures("sigint_restored")
def test_a_run_goes_on_until_the_program_s_handler_raises():
    calls = []

    def give_up_in_the_end(*_):
        calls.append(None)
        if len(calls) == 3:
            raise TimeoutError

    signal.signal(signal.SIGINT, give_up_in_the_end)
    with pytest.raises(TimeoutError):
        run_until_ctrl_c()


def test_messages_go_to_logging_and_a_load_s_warnings_are_shown(caplog):
    with caplog.at_level(logging.INFO, "graphopt"), pytest.warns(UserWarning, match="not stored"):
        session = graphopt.Session(model(), cache_dir="/dev/null/cache")
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"]
    assert tuple(caplog.messages[:1]) == session.warnings


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_uses_its_parent_s_session():
    session = graphopt.Session(model(), threads=2)
    large = {"x": np.ones((1 << 18, 2), np.float32)}
    session.run(large)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(int(-7 * session.run(large)[0].max()))
    )
    child.start()
    child.join(60)
    assert child.exitcode == 7


def test_the_command_is_the_native_one():
    done = subprocess.run([sys.executable, "-m", "graphopt", "walk"], capture_output=True, check=False)
    assert (done.returncode, done.stderr[:10]) == (2, b"graphopt: ")


def test_the_stubs_name_what_the_module_has():
    def stated(node):
        names = (
            getattr(each, "name", None) or getattr(getattr(each, "target", None), "id", "_")
            for each in node.body
        )
        return {name for name in names if not name.startswith("_")}

    def present(item):
        return {name for name in vars(item) if not name.startswith("_")}

    stubs = ast.parse(Path(graphopt.__file__).with_name("_core.pyi").read_text())
    assert stated(stubs) == present(graphopt._core)
    for node in stubs.body:
        if isinstance(node, ast.ClassDef):
            assert stated(node) == present(getattr(graphopt._core, node.name))


def test_a_compiled_file_yields_to_options_that_are_set(tmp_path):
    (tmp_path / "model.onnx").write_bytes(model())
    command = "-m graphopt compile model.onnx -o compiled --backend reference --precision bfloat16"
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, check=True, capture_output=True)
    options = graphopt.Session(tmp_path / "compiled", map_weights=True).options
    assert (options.backend, options.precision) == ("reference", "bfloat16")
    with pytest.warns(UserWarning, match="recompiled"):
        options = graphopt.Session(tmp_path / "compiled", backend="cpu", precision="float32").options
    assert (options.backend, options.precision) == ("cpu", "float32")


def test_changes_to_an_option_s_list_or_dict_reach_it():
    options = graphopt.SessionOptions()
    options.free_dimensions["N"] = 3
    options.extra_outputs.append("i")
    options.forbidden_algorithms += ["fft"]
    options.initializers["w"] = np.float32([1, 2])
    assert options.initializers.pop("w").tolist() == [1, 2]
    assert pickle.loads(pickle.dumps(options.forbidden_algorithms)) == ["fft"]
    session = graphopt.Session(model(), options)
    assert [(info.name, info.shape) for info in session.outputs] == [("y", [3, 2]), ("i", [3, 2])]


def test_every_option_of_the_table_is_an_attribute(tmp_path):
    options = graphopt.SessionOptions()
    options.replay, options.verify_passes, options.threads = "in-order", True, np.int64(2)
    options.cache_dir = tmp_path
    options.frames.append({"pixels": "nv12", "height": 72, "width": 128, "mean": [1, 2.5, 3]})
    assert (options.replay, options.verify_passes, options.threads) == ("in-order", True, 2)
    assert options.cache_dir == str(tmp_path)
    assert options.frames[0]["mean"] == (1, 2.5, 3)
    with pytest.raises(TypeError):
        options.frames[0]["height"] = 36
    with pytest.raises(graphopt.Error, match="threads: expected a whole number"):
        options.threads = "2"


def test_a_state_carries_a_cache():
    graph = "(float[1,S] x, float[1,P] past) => (float[1,1] y, float[1,T] present) { %s }"
    session = graphopt.Session(model(graph % "present = Concat<axis=1>(past, x)  y = ReduceSum(present)"))
    state = session.make_state()
    assert state["past"] is None
    session.run({"x": np.array([[1, 2]], np.float32)}, state=state)
    fork = state.fork()
    total, present = session.run({"x": np.array([[4]], np.float32)}, state=state)
    assert (total.item(), present, state.length, fork.length) == (7, None, 3, 2)

    state.truncate(1)
    fork["past"] = state["past"] * 10
    assert session.run({"x": np.array([[4]], np.float32)}, state=fork)[0].item() == 14
    state.reset()
    assert state.length == 0
    with pytest.raises(graphopt.Error, match="no output"):
        session.make_state({"future": "past"})
