"""From a trained pipeline to one that ships: export to ONNX, cascades, the wheel and its card."""
