"""The one path from pixels to boxes: preprocess, the network, postprocess."""
