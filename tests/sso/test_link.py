import pytest
from django.core.exceptions import ValidationError
from django.test import Client

from identity import actions
from identity.models import Account, AuditEntry
from identity.scim import connections
from identity.sso import links
from tests.cast import PASSWORD
from tests.client import Api
from tests.sso.idp import add_provider, key_pair, sign_in, who


def provision(provider, email="buyer@example.com", key="k1", active=True):
    return links.provision(provider=provider, key=key, email=email, name="", active=active)


def confirm(admin, *identities):
    selection = {"action": "confirm_matches", "_selected_action": [row.pk for row in identities]}
    assert b"Confirm these matches?" in admin.post("/admin/sso/identity/", selection).content
    return admin.post("/admin/sso/identity/", selection | {"confirmed": "yes"}, follow=True)


@pytest.mark.parametrize("saml", [False, True])
@pytest.mark.parametrize("scim", [False, True])
def test_discovery_has_the_link_key_exactly_with_both_lanes(db, saml, scim):
    provider = add_provider(enabled=saml)
    connection, _ = connections.create(actor=None, provider=provider)
    if not scim:
        connections.revoke(actor=None, connection=connection)
    auth = Api().get("/.well-known/openwop").json()["auth"]
    issuers = {lane["lane"]: lane["issuers"] for lane in auth["lanes"]}
    assert issuers.get("saml") == ([provider.issuer] if saml else None)
    assert issuers.get("scim") == ([connection.issuer] if scim else None)
    assert auth.get("subjectLinkKey", "absent") == ("opaque-idp" if saml and scim else "absent")


def test_with_scim_on_only_the_same_key_at_the_same_provider_signs_in(client, provider):
    other = add_provider("other")
    sign_in(Client(), provider, key="early", email="early@example.com")
    connections.create(actor=None, provider=provider)
    provision(provider)
    assert sign_in(client, provider, key="k2").status_code == 403
    assert sign_in(client, provider, key="k3", email="new@example.com").status_code == 403
    assert sign_in(client, provider, key="early").status_code == 403
    assert sign_in(client, other, key="k1").status_code == 403
    assert Account.objects.count() == 2
    sign_in(client, provider, key="k1", email="renamed@example.com")
    assert who(client) == "buyer@example.com"
    provision(provider, "early@example.com", "early")
    sign_in(client, provider, key="early")
    assert who(client) == "early@example.com"


def test_a_matching_email_waits_for_an_admin(client, cast, admin, provider):
    assert b"Ask an admin to confirm" in sign_in(client, provider, email=cast.clerk.email).content
    assert who(client) is None
    provision(provider, cast.analyst.email, active=False)
    assert Account.objects.get(pk=cast.analyst.pk).is_active
    confirm(admin, *provider.identities.all())
    sign_in(client, provider)
    assert who(client) == cast.clerk.email
    assert cast.clerk.groups.exists()
    assert not Account.objects.get(pk=cast.analyst.pk).is_active
    assert AuditEntry.objects.filter(action="identity.confirmed", actor=cast.admin).count() == 2


def test_two_identities_of_one_provider_cannot_share_an_account(cast, admin, provider):
    twins = [provision(provider, cast.clerk.email, key) for key in ("k1", "k2")]
    assert b"linked to someone else" in confirm(admin, *twins).content
    assert not cast.clerk.identities.exists()


def test_the_last_admin_can_leave(cast, admin, provider):
    key = Api(cast.admin)
    identity = provision(provider, cast.admin.email)
    confirm(admin, identity)
    links.set_active(identity, False)
    assert not Account.objects.get(pk=cast.admin.pk).is_active
    links.set_active(identity, True)
    assert who(admin) is None
    assert key.get("/api/approvals").status_code == 401


def test_a_leaver_cannot_be_reactivated_here(client, cast, admin, provider):
    confirm(admin, provision(provider, cast.clerk.email, active=False))
    with pytest.raises(ValidationError, match="Reactivate them there"):
        actions.reactivate(actor=cast.admin, accounts=[cast.clerk])
    assert client.post("/accounts/login/", {"login": cast.clerk.email, "password": PASSWORD}).status_code == 403
    assert sign_in(client, provider, key="k1").status_code == 403


def test_an_admin_adds_a_provider_from_its_metadata(client, admin):
    certificate = "".join(key_pair("idp")[1].splitlines()[1:-1])
    metadata = f"""<EntityDescriptor xmlns="urn:oasis:names:tc:SAML:2.0:metadata" entityID="urn:corp">
    <IDPSSODescriptor><KeyDescriptor use="signing"><KeyInfo xmlns="http://www.w3.org/2000/09/xmldsig#"><X509Data>
    <X509Certificate>{certificate}</X509Certificate></X509Data></KeyInfo></KeyDescriptor><SingleSignOnService
    Binding="urn:oasis:names:tc:SAML:2.0:bindings:HTTP-Redirect" Location="https://corp.example.com/sso"/>
    </IDPSSODescriptor></EntityDescriptor>"""
    form = {"key": "corp", "label": "Corp", "protocol": "saml", "enabled": "on", "creates_people": "on"}
    for bad, error in [({"metadata": "<a"}, b"not SAML metadata"), ({}, b"Give the issuer")]:
        assert error in admin.post("/admin/sso/provider/add/", form | bad).content
    provider = admin.post("/admin/sso/provider/add/", form | {"metadata": metadata}, follow=True).context["row"]
    assert provider.our_url("acs") in client.get("/accounts/sso/corp/metadata/").text
    assert sign_in(client, provider).status_code == 302
    moved = form | {"metadata": metadata.replace("urn:corp", "urn:other")}
    assert b"linked to the old issuer" in admin.post(f"/admin/sso/provider/{provider.pk}/change/", moved).content
