"""The one inference path: a model file, fitting to its input, the session, the Detector."""
