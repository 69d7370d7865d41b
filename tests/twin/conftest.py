import pytest

from support.cities import network_of, write


@pytest.fixture(scope="session")
def network():
    return network_of("munich-sparse", seed=3)


@pytest.fixture(scope="session")
def folder(network, tmp_path_factory):
    return write(network, tmp_path_factory.mktemp("city"))
