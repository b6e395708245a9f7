import pytest

from tests.receiver import Receiver


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as listening:
        yield listening
