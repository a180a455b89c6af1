"""`python -m convtune.onnx model.onnx` writes a model's convolutions as a problem CSV. The modules are internal."""
