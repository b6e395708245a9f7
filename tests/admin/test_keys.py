from datetime import timedelta

import pytest
from django.utils import timezone

from identity import actions, callers
from identity.models import ApiKey
from openwop_host.webhooks import audience
from openwop_host.webhooks.models import Subscription
from tests.admin.pressing import press, secret_on, words

AT = "/admin/identity/apikey"


@pytest.fixture
def hooked(cast):
    """A key with a webhook, and its secret."""
    limits = {"scopes": ["runs:read", "webhooks:manage"], "workflows": ["approval"]}
    key, secret = actions.issue_key(actor=None, owner=cast.service, **limits)
    Subscription.objects.create(id="a", key=key, url="https://example.com/in", events="run.completed", created_at=0)
    return key, secret


@pytest.mark.parametrize("hours", [0, 24])
def test_a_key_is_rotated_with_an_overlap_and_keeps_its_webhooks(admin, hooked, hours):
    (old, old_secret), address = hooked, f"{AT}/{hooked[0].pk}/rotate/"
    other_tab = admin.get(address)
    new = callers.from_key(secret_on(press(admin.get(address), "Rotate", hours=hours)))
    assert (new.scopes, new.workflows) == ({"runs:read", "webhooks:manage"}, {"approval"})
    assert [each.caller.key_id for each in audience.in_force()] == [new.key_id]
    old.refresh_from_db()
    assert abs(old.expires_at - timezone.now() - timedelta(hours=hours)) < timedelta(minutes=1)
    if hours:
        assert callers.from_key(old_secret)
    else:
        assert old.revoked_at
    assert "does not apply" in words(press(other_tab, "Rotate"))
    assert ApiKey.objects.count() == 2


def test_revoking_and_removing_say_what_will_follow(cast, admin, hooked):
    assert "1 webhook stops" in words(admin.get(f"{AT}/{hooked[0].pk}/revoke/"))
    assert "1 webhook stops" in words(admin.get(f"/admin/identity/serviceaccount/{cast.service.pk}/deactivate/"))
    question = press(admin.get("/admin/webhooks/subscription/"), "Remove", tick=["a"])
    assert "told of no more events" in words(question)
    assert audience.in_force()
    press(question, "Remove")
    assert not audience.in_force()
