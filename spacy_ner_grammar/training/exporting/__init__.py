"""Turning a trained pipeline into one that runs on ONNX Runtime, with no PyTorch."""
