"""Small models in ONNX's text form, with the outputs that NumPy works out for them."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(1)

# Sizes are fixed, or free, or not even the ranks are known when the nodes are read, as within any body.
FORMS = ["fixed", "free", "in_a_body"]


def reals(*shape, dtype=np.float32):
    return RANDOM.normal(size=shape).astype(dtype)


def listed(values):
    return "[" + ", ".join(map(str, values)) + "]"


def type_name(array):
    return onnx.TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(array.dtype)).lower()


@dataclass
class Case:
    name: str
    opset: int
    nodes: str
    inputs: dict
    outputs: dict
    constants: tuple = ()  # Names of inputs that are initializers instead.

    def model(self, form, feed):
        def declared(name, x):
            sizes = [f"{name}_{axis}" for axis in range(x.ndim)] if form == "free" else x.shape
            return f"{type_name(x)}{listed(sizes) if x.ndim else ''} {name}"

        nodes = self.nodes
        names = ", ".join(self.outputs)
        results = ", ".join(
            f"{type_name(y)}{listed('?' * y.ndim) if y.ndim else ''} {name}"
            for name, y in self.outputs.items()
        )
        if form == "in_a_body":
            branch = f"({results}) {{ {nodes} }}"
            nodes = f"{names} = If(taken) <then_branch = t () => {branch}, else_branch = e () => {branch}>"
        model = onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": {self.opset}, "ai.onnx.preview": 1, "com.microsoft": 1]>'
            f"m ({', '.join(declared(*entry) for entry in feed.items())}) => ({results}) {{ {nodes} }}"
        )
        model.graph.initializer.extend(numpy_helper.from_array(self.inputs[n], n) for n in self.constants)
        return model

    def write(self, parent, form):
        feed = {name: np.asarray(x) for name, x in self.inputs.items() if name not in self.constants}
        if form == "in_a_body":
            feed["taken"] = np.array(True)
        folder = parent / f"{self.name}-{form}"
        (folder / "test_data_set_0").mkdir(parents=True)
        onnx.save(self.model(form, feed), folder / "model.onnx")
        for role, arrays in (("input", feed), ("output", self.outputs)):
            for i, array in enumerate(arrays.values()):
                onnx.save_tensor(numpy_helper.from_array(array), folder / f"test_data_set_0/{role}_{i}.pb")
        dtypes = {y.dtype for y in self.outputs.values()}
        # One step of float16; a few roundings of float32, at elements of about 1; and the same of float64.
        rtol, atol = (
            (1e-3, 1e-6)
            if np.dtype("f2") in dtypes
            else (2e-5, 2e-5)
            if np.dtype("f4") in dtypes
            else (1e-11, 1e-11)
        )
        (folder / "data.json").write_text(f'{{"rtol": {rtol}, "atol": {atol}}}')
        return folder
