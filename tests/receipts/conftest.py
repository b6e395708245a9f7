import jwt
import pytest
from django.test import Client

from tests.requests.workflows import request_of

ORDER = {"order": "88213", "amount": 250}


def verified(receipt):
    """As anyone would check it: with a JWT library and the published keys."""
    keys = jwt.PyJWKSet.from_dict(Client().get("/.well-known/jwks.json").json())
    key = keys[jwt.get_unverified_header(receipt)["kid"]]
    return jwt.decode(receipt, key, ["EdDSA"], options={"verify_iat": False})


def receipt_of(api, run_id):
    return request_of(api.service, run_id)["receipt"]


def claims_of(api, run_id):
    return verified(receipt_of(api, run_id))


def redeem(client, receipt, workflow="approval", headers=None, **body):
    return client.post("/api/redemptions", {"receipt": receipt, "workflow": workflow, **body}, **headers or {})


def revoke(client, run_id):
    return client.post(f"/api/requests/{run_id.rpartition('/')[2]}/revoke")


@pytest.fixture
def approved(api):
    def ask_and_approve(**inputs):
        run_id = api.service.ask(**inputs)
        assert api.clerk.vote(run_id).status_code == 200
        return run_id

    return ask_and_approve
