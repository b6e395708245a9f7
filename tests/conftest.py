import pytest

from tests.cast import make_cast
from tests.live import Site


@pytest.fixture
def cast(db):
    return make_cast()


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as live:
        yield live


from tests.cast import PASSWORD, person  # noqa
