import pytest

from identity.callers import SERVICE_SCOPES
from tests.client import Api
from tests.receiver import Receiver


@pytest.fixture
def receiver(settings):
    with Receiver() as listening:
        settings.INBOX_EGRESS_ALLOW = [listening.host]
        yield listening


@pytest.fixture
def program(cast):
    return Api(cast.service, *SERVICE_SCOPES, "webhooks:manage")
