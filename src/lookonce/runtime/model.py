"""Model files: finding them, refusing what is not one, and running them."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lookonce.boxes import Floats
from lookonce.errors import ModelError, first_line
from lookonce.runtime.description import LAYOUT_KEY, METADATA_KEY, Description
from lookonce.runtime.session import choose_provider, open_session, provider_of

ModelSource = str | os.PathLike[str] | None

GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "weights.safetensors"
RUN_MODEL_FOLDER = "model"
DEFAULT_MODEL = Path(__file__).parent.parent / "models" / "default"
FLOAT_DEFAULT = "default-float"
_EMBEDDED = {"default": GRAPH_FILE, FLOAT_DEFAULT: "float.onnx"}

# torch.save writes a zip of pickles; a bare pickle starts with its protocol.
_PICKLE_STARTS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    """An ONNX graph that keeps the contract in `Description`, and a session that runs it."""

    graph: bytes
    description: Description
    session: Any

    @property
    def provider(self) -> str:
        """The execution provider that runs it, such as "CPU" or "CUDA"."""
        return provider_of(self.session)

    def for_callers(self, callers: int) -> "Model":
        """This model, on as many threads in all when `callers` threads run it at once."""
        threads = self.session.get_session_options().intra_op_num_threads
        threads = threads or os.cpu_count() or 1
        # Each caller works too, beside the session's own threads. Many cores need no such thrift.
        if self.provider != "CPU" or not 1 < threads <= 2 * callers:
            return self
        return replace(self, session=open_session(self.graph, max(1, threads - callers + 1)))

    def run(self, images: Floats, outputs: Sequence[str] = ("boxes", "scores")) -> list[Floats]:
        """The named outputs for one fitted image, without their batch axis."""
        return [output[0] for output in self.session.run(list(outputs), {"images": images})]


def in_float(source: ModelSource) -> ModelSource:
    """`source`, unless that is the embedded model, which is in INT8: then its float form."""
    return FLOAT_DEFAULT if source in (None, "default") else source


def locate(source: ModelSource, file: str = GRAPH_FILE) -> Path:
    """The file that `source` means: itself, or `file` in a model's or a run's folder."""
    source = "default" if source is None else source
    if isinstance(source, str) and source in _EMBEDDED:
        return DEFAULT_MODEL / (_EMBEDDED[source] if file == GRAPH_FILE else file)
    path = Path(source)
    if path.is_dir():
        for candidate in (path / file, path / RUN_MODEL_FOLDER / file):
            if candidate.is_file():
                return candidate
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


def open_model(
    source: ModelSource = None,
    threads: int | None = None,
    *,
    provider: str | None = None,
    cfg: ModelSource = None,
    names: ModelSource = None,
) -> Model:
    """Open the default model, a model's or a run's folder, an `.onnx` file or Darknet's weights.

    With a `cfg`, Darknet's weights may have any suffix. See `lookonce.load` for the rest.
    """
    provider = choose_provider(provider)
    # The 8-bit form is made for the CPU provider's kernels, and checked on no other.
    path = locate(source if provider == "CPU" else in_float(source))
    suffix, names_file = path.suffix.lower(), Path(names) if names else None
    if suffix == ".cfg":
        raise ModelError(f"{path}: holds no weights; give the .weights file as the model")
    if suffix == ".weights" or (cfg and suffix != ".onnx"):
        from lookonce.importers.from_darknet import darknet_graph  # onnx is slow to import

        graph = darknet_graph(path, Path(cfg) if cfg else None, names_file)
        names_file = None
    elif cfg:
        raise ModelError(f"{path}: is not Darknet's weights; leave out --cfg")
    else:
        graph = path.read_bytes()
    model = from_graph(graph, str(path), threads, provider, names_file)
    if model.description.foreign or model.provider != "CPU":
        log.info("%s: %s, on the %s provider", path, model.description.family, model.provider)
    return model


def from_graph(
    graph: bytes,
    name: str,
    threads: int | None = None,
    provider: str = "CPU",
    names: Path | None = None,
) -> Model:
    """Open a serialised ONNX graph, from lookonce or another tool; `name` is for messages."""
    try:
        session = open_session(graph, threads, provider)
    except Exception as error:  # ONNX Runtime's exceptions share no base of their own
        cause = first_line(error)
        if provider != "CPU":
            log.warning("%s: the %s provider cannot run it (%s)", name, provider, cause)
            return from_graph(graph, name, threads, "CPU", names)
        raise ModelError(f"{name}: not a whole ONNX model ({cause}); copy it again") from error
    metadata = session.get_modelmeta().custom_metadata_map
    if METADATA_KEY not in metadata:
        from lookonce.importers.foreign import foreign_graph  # onnx is slow to import

        return from_graph(foreign_graph(graph, session, name, names), name, threads, provider)
    if names:
        raise ModelError(f"{name}: holds its own class names; leave out --names")
    if LAYOUT_KEY in metadata:
        from lookonce.exporting.layouts import without_layout

        return from_graph(without_layout(graph), name, threads, provider)
    return Model(graph, Description.from_json(metadata[METADATA_KEY], name), session)


def with_description(graph: bytes, description: Description) -> bytes:
    """The serialised graph, carrying `description` in place of any that it had."""
    import onnx

    model = onnx.load_model_from_string(graph)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {METADATA_KEY: description.to_json()})
    serialised: bytes = model.SerializeToString()
    return serialised
