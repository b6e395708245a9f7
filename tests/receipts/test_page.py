"""The request's page says whether its approval was used, and lets a requester revoke it."""

from tests.receipts.conftest import receipt_of, redeem


def page_of(run_id):
    return f"/inbox/requests/{run_id.rpartition('/')[2]}/"


def test_it_shows_whether_and_when_it_was_used(api, cast, client, approved, clock):
    used, left = approved(requestedBy="requester@example.com"), approved(requestedBy="requester@example.com")
    client.force_login(cast.requester)
    assert "has not been used" in client.get(page_of(used)).text
    redeem(api.service, receipt_of(api, used))
    shown = client.get(page_of(used)).text
    assert "Used by <bdi>billing</bdi> on" in shown and "used the approval" in shown and "Revoke" not in shown
    assert "has already been used" in client.post(f"{page_of(used)}revoke/", follow=True).text
    clock.skip(86_400_000)
    assert "was not used, and expired on" in client.get(page_of(left)).text


def test_requesters_and_admins_revoke_there_and_nobody_else(api, cast, client, approved):
    for revoker in (cast.requester, cast.admin):
        run_id = approved(requestedBy="requester@example.com")
        revoke = f"{page_of(run_id)}revoke/"
        client.force_login(cast.outsider)
        assert client.post(revoke).status_code == 404
        client.force_login(cast.clerk)
        assert revoke not in client.get(page_of(run_id)).text
        assert "Only a requester or an admin" in client.post(revoke, follow=True).text
        client.force_login(revoker)
        assert revoke in client.get(page_of(run_id)).text and "Revoke the approval of" in client.get(revoke).text
        assert receipt_of(api, run_id)
        for _ in range(2):
            shown = client.post(revoke, follow=True).text
            assert "no longer holds" in shown and shown.count("revoked the approval") == 1
        assert receipt_of(api, run_id) is None
