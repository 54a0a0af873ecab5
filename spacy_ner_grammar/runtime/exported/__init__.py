"""An exported component: the same features and decoding as in training, around ONNX Runtime."""
