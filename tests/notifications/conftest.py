import pytest
from django.test import Client

from inbox.notifications import chat
from tests.notifications.mail_server import MailServer
from tests.pages.browsing import office  # noqa: F401


@pytest.fixture
def smtp(settings):
    server = MailServer()
    settings.INBOX_MAIL_IS_ON, settings.EMAIL_BACKEND = True, "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    server.start()
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def _forget_chat():
    chat.forget()
    yield
    chat.forget()


@pytest.fixture
def pages():
    def pages(person):
        client = Client()
        client.force_login(person)
        return client

    return pages
