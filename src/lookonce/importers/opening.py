"""Opening any model file: lookonce's own, an export, Darknet's, or another tool's ONNX.

onnx is slow to import, and lookonce's own files need none of it, so it is imported late.
"""

import logging
import os
import re
import zlib
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from lookonce.errors import LookonceError, ModelError, ProviderError, first_line
from lookonce.runtime.description import LAYOUT_KEY, METADATA_KEY, Description
from lookonce.runtime.model import EMBEDDED, Model, ModelSource, in_float, locate
from lookonce.runtime.session import choose_provider, open_session, provider_of

MAX_THREADS = 1024
_TOO_NEW = re.compile(r"Unsupported model IR version|is under development|official support for")

log = logging.getLogger(__name__)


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
    if threads and not 0 < threads <= MAX_THREADS:
        raise LookonceError(f"`threads=` is {threads}; give a number from 1 to {MAX_THREADS}")
    cfg, names = (Path(file) if file else None for file in (cfg, names))
    chosen = choose_provider(provider)
    try:
        model = _open(source, threads, chosen, cfg, names)
    except ProviderError as error:
        if provider:
            raise
        model = _open(source, threads, "CPU", cfg, names)
        log.warning("%s; using the CPU", error)
    if source is not None and source not in EMBEDDED:
        source = Path(source).absolute()
    files = source, *(file and file.absolute() for file in (cfg, names))
    model.reopen = partial(_reopen, *files, threads, model.provider, zlib.crc32(model.graph))
    return model


def _reopen(*arguments: Any) -> Model:
    """A process pool unpickles a model for each task, so each process keeps its last few."""
    return _reopen_once(os.getpid(), *arguments)


@lru_cache(maxsize=4)
def _reopen_once(
    process: int,
    source: ModelSource,
    cfg: Path | None,
    names: Path | None,
    threads: int | None,
    provider: str,
    checksum: int,
) -> Model:
    model = open_model(source, threads, provider=provider, cfg=cfg, names=names)
    if zlib.crc32(model.graph) != checksum:
        raise ModelError(f"{source or 'default'}: has changed since it was pickled; load it again")
    return model


def _open(
    source: ModelSource, threads: int | None, provider: str, cfg: Path | None, names: Path | None
) -> Model:
    # The 8-bit form is made for the CPU provider's kernels, and checked on no other.
    path = locate(source if provider == "CPU" else in_float(source))
    suffix = path.suffix.lower()
    if suffix == ".cfg":
        raise ModelError(f"{path}: holds no weights; give the .weights file as the model")
    if suffix == ".weights" or (cfg and suffix != ".onnx"):
        from lookonce.importers.from_darknet import darknet_graph

        graph, names = darknet_graph(path, cfg, names), None
    elif cfg:
        raise ModelError(f"{path}: is not Darknet's weights; leave out `cfg=`")
    else:
        graph = _read_onnx(path)
    model = from_graph(graph, str(path), threads, provider, names)
    model.path = path.resolve()
    if model.description.foreign or provider != "CPU":
        log.info("%s: %s, on the %s provider", path, model.description.family, provider)
    return model


def _read_onnx(path: Path) -> bytes:
    """The serialised graph, with any weights that it keeps in files beside it."""
    graph = path.read_bytes()
    if b"\n\x08location" not in graph:  # the key that names such a file, as protobuf writes it
        return graph
    import onnx

    try:
        whole: bytes = onnx.load(path, "protobuf").SerializeToString()
    except Exception as error:  # onnx's and protobuf's exceptions share no base of their own
        raise ModelError(
            f"{path}: its external data cannot be read ({first_line(error)}); "
            "copy it again, with the files that were beside it"
        ) from error
    return whole


def from_graph(
    graph: bytes,
    name: str,
    threads: int | None = None,
    provider: str = "CPU",
    names: Path | None = None,
) -> Model:
    """Open a serialised ONNX graph, from lookonce or another tool; `name` is for messages."""
    if LAYOUT_KEY.encode() in graph:
        from lookonce.runtime.graph_edit import without_layout

        with suppress(Exception):  # whatever is wrong with it, ONNX Runtime says below
            graph = without_layout(graph)
    session = _session(graph, name, threads, provider)
    metadata = session.get_modelmeta().custom_metadata_map
    if METADATA_KEY not in metadata:
        from lookonce.importers.foreign import foreign_graph

        return from_graph(foreign_graph(graph, session, name, names), name, threads, provider)
    if names:
        raise ModelError(f"{name}: holds its own class names; leave out `names=`")
    model = Model(graph, Description.from_json(metadata[METADATA_KEY], name), session)
    _check_class_count(model, name)
    return model


def _session(graph: bytes, name: str, threads: int | None, provider: str) -> Any:
    try:
        session = open_session(graph, threads, provider)
    except Exception as error:  # ONNX Runtime's exceptions share no base of their own
        raise _cannot_run(name, provider, error) from error
    if provider_of(session) != provider:
        raise ProviderError(
            f"the {provider} provider did not start; check its driver and libraries"
        )
    return session


def _cannot_run(name: str, provider: str, error: Exception) -> ModelError:
    cause = first_line(error)
    if _TOO_NEW.search(cause):
        return ModelError(
            f"{name}: is from a later version of ONNX than the installed onnxruntime reads; "
            "upgrade onnxruntime, or export the model with an earlier opset"
        )
    if provider != "CPU":
        return ProviderError(f"{name}: the {provider} provider cannot run it ({cause})")
    return ModelError(f"{name}: not a whole ONNX model ({cause}); copy it again")


def _check_class_count(model: Model, name: str) -> None:
    """By a trial run, since a graph's declared shapes may be open, or wrong."""
    width, height = model.description.size
    try:
        scores = model.run(np.zeros((1, 3, height, width), np.float32))[1]
    except Exception as error:  # ONNX Runtime's, again
        raise _cannot_run(name, model.provider, error) from error
    if scores.shape[-1] != len(model.description.classes):
        raise ModelError(
            f"{name}: names {len(model.description.classes)} classes, and scores "
            f"{scores.shape[-1]}; export it again, with the names that it was trained with"
        )
