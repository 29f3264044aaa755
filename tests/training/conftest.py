import pytest

from toys import write_shapes


@pytest.fixture(scope="session")
def few_shapes(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("few_shapes"), train=16, val=4)


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("shapes"), train=160, val=16, test=40)
