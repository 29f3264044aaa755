"""Darknet's `.cfg` and `.weights` as an ONNX graph. Needs neither Darknet nor PyTorch."""
