"""What goes over the wire to a mail server."""

import ssl
import subprocess

import environ
import pytest
from aiosmtpd.smtp import AuthResult

from identity import actions
from identity.models import Account
from inbox.notifications.models import MailServer, Notice
from inbox.people import invitations
from tests.clock import run_jobs
from tests.notifications.mail_server import text

FOR_CLERK = {"approversList": ["clerk@example.com"]}


def test_mail_is_seven_bit_for_a_server_without_8bitmime(api, cast, smtp):
    smtp.stop()
    smtp.start(decode_data=True, enable_SMTPUTF8=False)
    api.service.ask(title="Société Générale", **FOR_CLERK)
    invited = actions.create_person(actor=None, email="zoe@example.com", name="Zoë")
    Account.objects.filter(pk=cast.admin.pk).update(name="Åsa")
    invitations.invite(cast.admin, Account.objects.filter(pk=invited.pk))
    run_jobs()
    assert all(sent.isascii() for sent in smtp.sent)
    assert "Société Générale" in text(smtp.to("clerk")[0])
    assert "Åsa (admin@example.com) has invited you" in text(smtp.to("zoe")[0])


def test_an_address_that_a_directory_made_up_gets_no_mail(api, cast, smtp):
    nameless = actions.create_person(actor=None, email="4f2a@scim.invalid", name="No mailbox")
    api.service.ask(approversList=[nameless.email, cast.clerk.email])
    invitations.invite(cast.admin, Account.objects.filter(pk=nameless.pk))
    run_jobs()
    assert (smtp.readers(), Notice.objects.count()) == (["clerk"], 1)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    both = tmp_path_factory.mktemp("smtp") / "server.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mail"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *names, "-keyout", both, "-out", both], check=True, capture_output=True)
    return both


@pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS", "ignore:Session.login_data")
@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
@pytest.mark.parametrize(
    ("password", "trusted", "error"),
    [("p%40ss", True, ""), ("wrong", True, "SMTPAuthenticationError"), ("p%40ss", False, "SSLCertVerificationError")],
)
def test_tls_and_sign_in(api, smtp, settings, monkeypatch, certificate, scheme, password, trusted, error):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate)

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"inbox", b"p@ss"), handled=False)

    starttls = {"tls_context": context, "require_starttls": True}
    tls = starttls if scheme == "smtp+tls" else {"ssl_context": context, "auth_require_tls": False}
    smtp.stop()
    smtp.start(authenticator=check, auth_required=True, **tls)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    for name, value in environ.Env.email_url_config(f"{scheme}://inbox:{password}@127.0.0.1:{smtp.port}").items():
        setattr(settings, name, value)
    settings.EMAIL_BACKEND = "inbox.notifications.smtp.Backend"
    api.service.ask(**FOR_CLERK)
    run_jobs()
    assert (smtp.readers(), MailServer.objects.get().error.partition(":")[0]) == ([] if error else ["clerk"], error)
