"""Turning a Hugging Face detector into a model folder. Only this step needs PyTorch."""

import logging
import os
from pathlib import Path

from lookonce.errors import ModelError, needs_extra
from lookonce.files import SIGNATURE, check_replaceable, write_output
from lookonce.runtime.description import Description
from lookonce.runtime.model import GRAPH_FILE, WEIGHTS_FILE

CARD_FILE = "README.md"

log = logging.getLogger(__name__)


def pull(
    repository: str | os.PathLike[str], out: str | os.PathLike[str], *, revision: str | None = None
) -> Path:
    """Write a DETR, RT-DETR or D-FINE, from the Hub or a local folder, as the model folder `out`.

        detector = lookonce.load(lookonce.pull("facebook/detr-resnet-50", "detr"))

    `revision` is a branch, tag or commit. Nothing is written unless the converted model gives the
    boxes that transformers gives.
    """
    out = Path(out)
    if (out.exists() and not out.is_dir()) or (out / WEIGHTS_FILE).exists():
        raise ModelError(f"{out}: is already in use; give a new or empty folder")
    for name in (GRAPH_FILE, CARD_FILE):
        check_replaceable(out / name)
    with needs_extra("hub", "pulling a model"):
        from lookonce.hub.repository import fetch

        checkpoint = fetch(os.fspath(repository), revision)
        from lookonce.hub.conversion import convert
    model = convert(checkpoint)
    write_output(out / GRAPH_FILE, model.graph)
    write_output(out / CARD_FILE, _card(model.description))
    if checkpoint.licence:
        log.info("%s: its licence is %s", checkpoint.name, checkpoint.licence)
    else:
        log.warning("%s: states no licence; check with its authors", checkpoint.name)
    return out


def _card(description: Description) -> str:
    notes = description.notes
    return f"""<!-- {SIGNATURE.decode()} -->
# {notes["source"]}

Converted to ONNX by `lookonce pull`. The weights are their authors' work, under their licence.

- Architecture: {description.family}
- Revision: {notes["revision"] or "a local folder"}
- Licence: {notes["licence"] or "none stated"}
- Classes: {", ".join(description.classes)}
"""
