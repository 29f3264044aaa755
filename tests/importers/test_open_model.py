import onnx
import pytest

import lookonce
from lookonce.errors import ModelError
from lookonce.importers import opening
from lookonce.runtime.session import open_session
from toys import tile_graph, tile_picture


def save_apart(path, tiles):
    path.parent.mkdir()
    model = onnx.load_from_string(tile_graph(tiles=tiles))
    onnx.save(model, path, save_as_external_data=True, location="data.bin", size_threshold=30)
    return path


def test_external_data_is_read_from_beside_the_model(tmp_path, monkeypatch):
    path = save_apart(tmp_path / "own/model.onnx", 4)
    monkeypatch.chdir(save_apart(tmp_path / "other/model.onnx", 8).parent)
    lookonce.export(path, tmp_path / "whole.onnx")
    for model in (path, tmp_path / "whole.onnx"):
        assert lookonce.load(model)(tile_picture({(1, 2): 0})).boxes.tolist() == [[64, 24, 96, 48]]
    path.with_name("data.bin").unlink()
    with pytest.raises(ModelError, match="its external data cannot be read"):
        lookonce.load(path)


@pytest.mark.parametrize("classes", ["ab", "abcd"])
def test_names_must_be_as_many_as_scores(classes):
    with pytest.raises(ModelError, match=f"names {len(classes)} classes, and scores 3"):
        opening.from_graph(tile_graph(classes), "tiles")


@pytest.mark.parametrize("newer", ["opset", "ir"])
def test_a_newer_onnx_is_named(newer):
    model = onnx.load_from_string(tile_graph())
    if newer == "ir":
        model.ir_version = 99
    else:
        model.opset_import[0].version = 99
    with pytest.raises(ModelError, match=r"later version of ONNX.*upgrade onnxruntime"):
        opening.from_graph(model.SerializeToString(), "tiles")


def is_int8(model):
    return any(n.op_type == "QuantizeLinear" for n in onnx.load_from_string(model.graph).graph.node)


@pytest.fixture
def cuda_installed(monkeypatch):
    """As ONNX Runtime's GPU build behaves with no GPU: its sessions are the CPU's."""
    monkeypatch.setattr(opening, "choose_provider", lambda name: "CUDA")
    monkeypatch.setattr(opening, "open_session", lambda graph, *_: open_session(graph, 1))


def test_a_named_provider_that_does_not_start_fails(cuda_installed, tile_model):
    with pytest.raises(ModelError, match="the CUDA provider did not start"):
        lookonce.load(tile_model, provider="CUDA")


def test_the_model_follows_the_provider_in_use(cuda_installed, monkeypatch, caplog):
    assert is_int8(opening.open_model()) and "using the CPU" in caplog.text
    monkeypatch.setattr(opening, "provider_of", lambda session: "CUDA")
    assert not is_int8(opening.open_model())
