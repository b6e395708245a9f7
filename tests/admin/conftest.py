import pytest

from tests.pages.conftest import ask, batch, office, signed_in  # noqa: F401


@pytest.fixture
def admin(cast, signed_in):  # noqa: F811
    return signed_in(cast.admin)
