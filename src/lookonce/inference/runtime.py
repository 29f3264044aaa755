"""The only place that imports ONNX Runtime, because of what must be set first."""

import os
from types import ModuleType
from typing import Any


def onnxruntime() -> ModuleType:
    """ONNX Runtime, with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
    import onnxruntime as runtime

    runtime.disable_telemetry_events()
    module: ModuleType = runtime
    return module


def usable_cores() -> int | None:
    """The cores that this process is confined to, or None if it may use them all."""
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) != os.cpu_count():
        return len(os.sched_getaffinity(0))
    return None


def open_session(graph: bytes, threads: int | None = None) -> Any:
    """An inference session, on `threads` threads or else one a physical core."""
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads or usable_cores() or 0
    options.log_severity_level = 4  # failures come back as exceptions
    # Idle workers would otherwise spin between images, on the cores that decode the next one.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
