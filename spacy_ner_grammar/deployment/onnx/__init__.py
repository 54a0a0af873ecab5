"""A network as ONNX graphs, in floats or in 8-bit integers."""
