"""The only place that imports ONNX Runtime, because of what must be set first."""

import os
from types import ModuleType
from typing import Any

from lookonce.errors import LookonceError
from lookonce.runtime.cores import usable_cores

BEST_PROVIDERS = ("CUDA", "ROCM", "OpenVINO", "CPU")
"""Others are used only by name. TensorRT and CoreML compile anew for each shape of input, and
DirectML's sessions cannot be shared by threads."""
_PROVIDER = "ExecutionProvider"


def onnxruntime() -> ModuleType:
    """ONNX Runtime, with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
    import onnxruntime as runtime

    runtime.disable_telemetry_events()
    module: ModuleType = runtime
    return module


def choose_provider(name: str | None) -> str:
    """The execution provider of that name, less its ending, or else the best one installed."""
    installed = [each.removesuffix(_PROVIDER) for each in onnxruntime().get_available_providers()]
    if name is None:
        return next(each for each in BEST_PROVIDERS if each in installed)
    for each in installed:
        if name.lower() in (each.lower(), f"{each}{_PROVIDER}".lower()):
            return str(each)
    raise LookonceError(f"no provider {name!r} is installed; choose from: {', '.join(installed)}")


def provider_of(session: Any) -> str:
    """The one that a session really uses: ONNX Runtime falls back to the CPU if another fails."""
    return str(session.get_providers()[0]).removesuffix(_PROVIDER)


def open_session(graph: bytes, threads: int | None = None, provider: str = "CPU") -> Any:
    """An inference session, on `threads` threads or else one for each usable physical core."""
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    cores = usable_cores()
    options.intra_op_num_threads = threads or (0 if cores == os.cpu_count() else cores)
    options.log_severity_level = 4  # failures come back as exceptions
    # A worker that spins while it waits takes a core from whatever else could use it, but one that
    # sleeps between layers makes a small network a third slower. From 1.27 it can wait briefly.
    briefly = tuple(map(int, runtime.__version__.split(".")[:2])) >= (1, 27)
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(briefly)))
    options.add_session_config_entry("session.intra_op.spin_duration_us", "100")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers = [each + _PROVIDER for each in dict.fromkeys([provider, "CPU"])]
    # Its own fallback would print to stdout, where results go.
    return runtime.InferenceSession(graph, options, providers=providers, enable_fallback=False)
