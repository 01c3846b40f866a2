"""Races every op of the operator table, alone, against ONNX Runtime and OpenVINO."""
