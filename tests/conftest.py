import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from toys import tile_graph

DATA = Path(os.environ.get("LOOKONCE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime themselves
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not DATA.is_dir():
        pytest.skip("the public datasets are absent; set LOOKONCE_TEST_DATA to their folder")


@pytest.fixture(scope="session")
def data():
    """The folder of public datasets, for tests marked `real_data`."""
    return DATA


@pytest.fixture(scope="session")
def tile_model(tmp_path_factory):
    """The path of a model with known answers; see `toys.tile_graph`."""
    path = tmp_path_factory.mktemp("tiles") / "model.onnx"
    path.write_bytes(tile_graph())
    return path


@pytest.fixture(scope="session")
def cli():
    """Runs `lookonce` in a process of its own, and checks that it shows no traceback."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "lookonce", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run
