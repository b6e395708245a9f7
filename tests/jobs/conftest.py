import pytest

from tests.receiver import Receiver


@pytest.fixture
def receiver(settings):
    with Receiver() as server:
        settings.INBOX_EGRESS_ALLOW = [server.host]
        yield server
