"""Writing a model in the layouts that other programs read."""
