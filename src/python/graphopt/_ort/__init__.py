"""ONNX Runtime's Python API, over graphopt's sessions."""
