from tests.policies.conftest import api, company  # noqa: F401
