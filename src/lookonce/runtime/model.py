"""A model that is ready to run, and the files that one is kept in."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lookonce.boxes import Floats
from lookonce.errors import ModelError
from lookonce.runtime.cores import usable_cores
from lookonce.runtime.description import METADATA_KEY, Description
from lookonce.runtime.session import open_session, provider_of

ModelSource = str | os.PathLike[str] | None

GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "weights.safetensors"
RUN_MODEL_FOLDER = "model"
DEFAULT_MODEL = Path(__file__).parent.parent / "models" / "default"
SAMPLE_PHOTO = DEFAULT_MODEL.parent / "sample.jpg"
FLOAT_DEFAULT = "default-float"
EMBEDDED = {"default": GRAPH_FILE, FLOAT_DEFAULT: "float.onnx"}

# torch.save writes a zip of pickles; a bare pickle starts with its protocol.
_PICKLE_STARTS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt")

_GPU_BATCH = 16
_GPU_BATCH_PIXELS = 16 * 640 * 640


class Model:
    """An ONNX graph that keeps the contract in `Description`, and the sessions that run it.

    threads: how many it may keep busy, for one image or for several.
    path: its file, if it came from one.
    reopen: opens that file again. It is what gets pickled.
    """

    def __init__(self, graph: bytes, description: Description, session: Any) -> None:
        self.graph, self.description, self.session = graph, description, session
        self.threads: int = session.get_session_options().intra_op_num_threads or usable_cores()
        self.path: Path | None = None
        self.reopen: Callable[[], Model] | None = None
        self._lock = threading.Lock()
        self._callers = 0
        self._one_thread_session: Any = None

    @property
    def provider(self) -> str:
        """The execution provider that runs it, such as "CPU" or "CUDA"."""
        return provider_of(self.session)

    def batch_size(self, size: tuple[int, int]) -> int:
        """How many inputs of that size to run as one. A CPU does better with a thread for each."""
        if self.provider == "CPU" or isinstance(self.session.get_inputs()[0].shape[0], int):
            return 1
        return max(1, min(_GPU_BATCH, _GPU_BATCH_PIXELS // (size[0] * size[1])))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Count the calling thread as busy with an image, from its decoding to its boxes."""
        with self._lock:
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1

    def run(self, images: Floats, outputs: Sequence[str] = ("boxes", "scores")) -> list[Floats]:
        """The named outputs for one (1, 3, H, W) input, without their batch axis."""
        return [output[0] for output in self.run_batch(images, outputs)]

    def run_batch(
        self, images: Floats, outputs: Sequence[str] = ("boxes", "scores")
    ) -> list[Floats]:
        """The named outputs for (N, 3, H, W) inputs."""
        return list(self._session_for_now().run(list(outputs), {"images": images}))

    def _session_for_now(self) -> Any:
        """Once callers fill over half of the cores, each does best on its own thread alone."""
        if not 1 < self.threads < 2 * self._callers or self.provider != "CPU":
            return self.session
        with self._lock:
            self._one_thread_session = self._one_thread_session or open_session(self.graph, 1)
        return self._one_thread_session

    def described(self, description: Description) -> Model:
        """The same network with another description, in its graph too."""
        return Model(with_description(self.graph, description), description, self.session)

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[Any, ...]]:
        if self.reopen:
            return self.reopen, ()
        return _from_parts, (self.graph, self.description, self.threads, self.provider)


def _from_parts(graph: bytes, description: Description, threads: int, provider: str) -> Model:
    return Model(graph, description, open_session(graph, threads, provider))


def in_float(source: ModelSource) -> ModelSource:
    """`source`, unless that is the embedded model, which is in INT8: then its float form."""
    return FLOAT_DEFAULT if source in (None, "default") else source


def locate(source: ModelSource, file: str = GRAPH_FILE) -> Path:
    """The file that `source` means: itself, or `file` in a model's or a run's folder."""
    source = "default" if source is None else source
    if isinstance(source, str) and source in EMBEDDED:
        return DEFAULT_MODEL / (EMBEDDED[source] if file == GRAPH_FILE else file)
    path = Path(source)
    if path.is_dir():
        for candidate in (path / file, path / RUN_MODEL_FOLDER / file):
            if candidate.is_file():
                return candidate
        if (path / GRAPH_FILE).is_file():
            raise ModelError(
                f"{path}: holds no {file}, so it detects but cannot be trained; "
                "label pictures with it (`lookonce label`), and train on those"
            )
        raise ModelError(f"{path}: holds no {file}; give a model's folder or a finished run's")
    if not path.is_file():
        raise ModelError(f"{path}: no such model; give a folder, a file or the word 'default'")
    with path.open("rb") as stream:
        start = stream.read(9)
    # A safetensors file starts with its header's length, which may be any bytes, and then "{".
    if path.suffix.lower() in _PICKLE_SUFFIXES or (
        start.startswith(_PICKLE_STARTS) and start[8:] != b"{"
    ):
        raise ModelError(
            f"{path}: is a pickle, which can run code, so it is never opened; "
            "export it to ONNX with the tool that made it"
        )
    return path


def with_description(graph: bytes, description: Description) -> bytes:
    """The serialised graph, carrying `description` in place of any that it had."""
    import onnx

    model = onnx.load_model_from_string(graph)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {METADATA_KEY: description.to_json()})
    serialised: bytes = model.SerializeToString()
    return serialised
