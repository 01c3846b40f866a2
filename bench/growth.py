"""How time and memory grow with a graph's width and length, and with a loop's iterations."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np
import onnx.parser

import contestants
from contestants import Contestant
from effort import Effort
from tables import markdown_table
from worker_process import ContestantError, WorkerProcess, start_worker
from workloads import save_feed

_FACTOR = 10
_MOST_GROWTH = 12
_TURNS = 5
_ROW = "float[1,64]"
_ROWS = 3000
_SHORT_LOOP = _ROWS // _FACTOR
_WEIGHTS = "Constant<value=float[64,64]{" + ",".join(f"{i % 17 - 8}e-2" for i in range(64 * 64)) + "}>()"


def _lines(count: int, pattern: str) -> str:
    return "\n".join(pattern.format(i=index, next=index + 1) for index in range(count))


def _names(count: int, prefix: str) -> str:
    return ", ".join(f"{prefix}{index}" for index in range(count))


def _outputs(count: int) -> str:
    nodes = _lines(count, "c{i} = Constant<value_float={i}.5>()  y{i} = Add(x, c{i})")
    return f"({_ROW} x) => ({_names(count, f'{_ROW} y')}) {{ {nodes} }}"


def _fan(count: int) -> str:
    nodes = _lines(count, "c{i} = Constant<value_float={i}.5>()  t{i} = Add(x, c{i})")
    return f"({_ROW} x) => ({_ROW} y) {{ {nodes}  y = Sum({_names(count, 't')}) }}"


def _inserts_in_a_chain(count: int) -> str:
    nodes = _lines(count, "s{next} = SequenceInsert(s{i}, x)")
    return f"""({_ROW} x) => (float[?,64] y) {{
        s0 = SequenceEmpty()  {nodes}  y = ConcatFromSequence<axis=0>(s{count}) }}"""


def _inserts_in_a_loop(count: int) -> str:
    return f"""({_ROW} x) => (float[?,64] y) {{
        count = Constant<value_int={count}>()
        empty = SequenceEmpty()
        all = Loop(count, "", empty) <body = b (int64 i, bool go, seq({_ROW}) s)
                => (bool on, seq({_ROW}) more) {{
            on = Identity(go)  row = Tanh(x)  more = SequenceInsert(s, row) }}>
        y = ConcatFromSequence<axis=0>(all) }}"""


def _ifs(count: int) -> str:
    link = """sum{i} = ReduceSum<keepdims=0>(v{i})  c{i} = Greater(sum{i}, zero)
        v{next} = If(c{i}) <
            then_branch = t () => (float[1,64] a{i}) {{
                s{i} = Sigmoid(v{i})  m{i} = Mul(s{i}, v{i})  a{i} = Sub(m{i}, s{i}) }},
            else_branch = e () => (float[1,64] b{i}) {{ b{i} = Neg(v{i}) }}>"""
    return f"""({_ROW} v0) => ({_ROW} y) {{
        zero = Constant<value_float=0.0>()  {_lines(count, link)}  y = Neg(v{count}) }}"""


def _slicing_loop(count: int) -> str:
    return f"""(float[{_ROWS},64] x) => (float[?,?,?] y) {{
        count = Constant<value_int={count}>()  yes = Constant<value=bool{{1}}>()  w = {_WEIGHTS}
        axes = Constant<value_ints=[0]>()  one = Constant<value_ints=[1]>()
        y = Loop(count, yes) <body = b (int64 i, bool go) => (bool on, {_ROW} result) {{
            on = Identity(go)  start = Unsqueeze(i, axes)  end = Add(start, one)
            row = Slice(x, start, end, axes)  product = MatMul(row, w)  result = Tanh(product) }}> }}"""


def _chain(count: int) -> str:
    """Each sum and product has a constant of its own, and some links can be fused or dropped."""
    ops = ("Add", "Relu", "Identity", "Mul", "Softmax")
    lines = []
    for index in range(count):
        op, operands = ops[index % len(ops)], f"v{index}"
        if op in ("Add", "Mul"):
            lines.append(f"c{index} = Constant<value_float={index}.5>()")
            operands += f", c{index}"
        lines.append(f"v{index + 1} = {op}({operands})")
    return f"({_ROW} v0) => ({_ROW} y) {{ {' '.join(lines)}  y = Neg(v{count}) }}"


@dataclass(frozen=True)
class _Case:
    name: str
    graph: Callable[[int], str]
    size: int
    input_rows: int = 1
    is_compiled: bool = False

    def write(self, size: int, folder: Path) -> tuple[Path, Path]:
        """The model and its inputs."""
        folder = Path(tempfile.mkdtemp(dir=folder))
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> grown {self.graph(size)}')
        onnx.save(model, folder / "model.onnx")
        rows = np.random.default_rng(1).standard_normal((self.input_rows, 64), dtype=np.float32)
        return folder / "model.onnx", save_feed([rows], folder / "feed")


_SLICING_LOOP = _Case("iterations that slice by the counter", _slicing_loop, _SHORT_LOOP, input_rows=_ROWS)
_CASES = (
    _Case("outputs", _outputs, 2000),
    _Case("tensors in a fan", _fan, 2000),
    _Case("SequenceInserts in a chain", _inserts_in_a_chain, 2000),
    _Case("SequenceInserts in a Loop", _inserts_in_a_loop, 2000),
    _Case("Ifs, with `compile`", _ifs, 200, is_compiled=True),
    _SLICING_LOOP,
    _Case("nodes in a chain", _chain, 10_000),
)


@dataclass(frozen=True)
class _Cost:
    load_ms: float
    run_ms: float
    megabytes: float


def _compile_ms(bin_dir: Path, model: Path) -> float:
    compiled = model.with_suffix(".graphopt")
    command = [str(bin_dir / "graphopt"), "compile", str(model), "--threads", "1", "-o", str(compiled)]
    start = time.perf_counter()
    if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode != 0:
        raise ContestantError("graphopt fails to compile a chain of Ifs")
    return (time.perf_counter() - start) * 1000


def _in_turns(workers: Sequence[WorkerProcess], turns: int) -> list[list[float]]:
    """Each one's warm time in each turn. The machine's speed changes from one second to the next."""
    return [[min(worker.time(3)) for worker in workers] for _ in range(turns)]


def _costs(contestant: Contestant, files: Sequence[tuple[Path, Path]]) -> list[_Cost]:
    """A load includes the first run, in which a Loop's or an If's bodies are compiled."""
    with ExitStack() as stack:
        workers = [
            stack.enter_context(start_worker(contestant.name, contestant.command(*each, 1))) for each in files
        ]
        loads = [worker.load()[0] + worker.time(1)[0] for worker in workers]
        runs = map(median, zip(*_in_turns(workers, _TURNS), strict=True))
        return [
            _Cost(load, run, worker.added_peak_bytes() / 1e6)
            for load, run, worker in zip(loads, runs, workers, strict=True)
        ]


def _row(case: _Case, bin_dir: Path, rounds: int, folder: Path) -> list[str]:
    ours = contestants.graphopt(bin_dir, [])
    files = [case.write(size, folder) for size in (case.size, _FACTOR * case.size)]

    def costs() -> list[_Cost]:
        both = _costs(ours, files)
        if not case.is_compiled:
            return both
        return [
            replace(cost, load_ms=_compile_ms(bin_dir, model))
            for cost, (model, _) in zip(both, files, strict=True)
        ]

    pairs = [costs() for _ in range(rounds)]
    cells = [f"{case.size:,} and {_FACTOR * case.size:,} {case.name}"]
    for figure in ("load_ms", "run_ms", "megabytes"):
        figures = [(getattr(small, figure), getattr(large, figure)) for small, large in pairs]
        first, second = map(median, zip(*figures, strict=True))
        digits = 1 if second >= 10 else 2
        cells += [f"{first:.{digits}f}, {second:.{digits}f}", f"{median(b / a for a, b in figures):.1f}"]
    return cells


def _slicing_beside_the_peer(bin_dir: Path, rounds: int, folder: Path) -> str:
    model, feed = _SLICING_LOOP.write(_SHORT_LOOP, folder)
    field = (contestants.graphopt(bin_dir, []), contestants.peer("onnxruntime"))
    with ExitStack() as stack:
        workers = [
            stack.enter_context(start_worker(each.name, each.command(model, feed, 1))) for each in field
        ]
        for worker in workers:
            worker.load()
        times = _in_turns(workers, rounds * _TURNS)
    ours = median(own for own, _ in times) * 1000 / _SHORT_LOOP
    ratio = median(theirs / own for own, theirs in times)
    return (
        f"An iteration of the slicing loop takes {ours:.1f} µs; ONNX Runtime takes {ratio:.2f} times as long."
    )


def _address_space(bin_dir: Path, folder: Path) -> str:
    weights = np.ones((64, 1024), dtype=np.float32)
    case = _Case("one layer", lambda size: f"({_ROW} x) => (float[1,{size}] y) {{ y = MatMul(x, w) }}", 1024)
    path, feed = case.write(case.size, folder)
    model = onnx.load(path)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, path)
    ours = contestants.graphopt(bin_dir, [])
    with start_worker(ours.name, ours.command(path, feed, 1)) as worker:
        before = worker.reserved_bytes()
        worker.load()
        worker.time(1)
        added = worker.reserved_bytes() - before
    return (
        f"A process's first session, with {weights.nbytes / 1e6:.2f} MB of weights, "
        f"reserves {added / 1e6:.1f} MB of address space."
    )


def measure(bin_dir: Path, effort: Effort) -> str:
    rounds = effort.growth_rounds
    header = ["Case", "Load and first run, ms", "Ratio", "Run, ms", "Ratio", "Peak memory, MB", "Ratio"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = markdown_table(header, [_row(case, bin_dir, rounds, folder) for case in _CASES])
        notes = [_slicing_beside_the_peer(bin_dir, rounds, folder), _address_space(bin_dir, folder)]
    return (
        f"{table}\n\nMedians of {rounds} rounds on one thread. No ratio should pass {_MOST_GROWTH}. "
        f"For the Ifs, the first time is that of `graphopt compile`.\n{' '.join(notes)}"
    )
