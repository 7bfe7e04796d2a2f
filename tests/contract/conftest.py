import pytest

from tests.contract.client import Client


@pytest.fixture
def client(server):
    made = Client(server)
    with made.session:
        yield made
