"""A model as ONNX Runtime runs it: its description, session and graph."""
