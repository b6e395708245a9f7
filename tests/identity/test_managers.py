import pytest
from django.core.exceptions import ValidationError

from identity import actions
from identity.models import Account
from tests.identity.conftest import logged


def manager_of(person):
    return Account.objects.get(pk=person.pk).manager


def test_a_change_of_manager_is_audited_once(cast):
    for manager in (cast.treasurer, cast.treasurer, None):
        actions.set_manager(actor=cast.admin, person=cast.clerk, manager=manager)
        assert manager_of(cast.clerk) == manager
    assert [details for _, _, details in logged("person.manager_changed")] == [
        {"before": None, "after": cast.treasurer.ref},
        {"before": cast.treasurer.ref, "after": None},
    ]


def test_a_circle_is_refused_but_two_people_can_swap(cast):
    actions.set_managers(actor=None, managers={cast.clerk: cast.analyst, cast.analyst: cast.treasurer})
    for manager in (cast.clerk, cast.treasurer):
        with pytest.raises(ValidationError, match=r"circle.*treasurer@example\.com"):
            actions.set_manager(actor=None, person=cast.treasurer, manager=manager)
    with pytest.raises(ValidationError, match="Only people"):
        actions.set_manager(actor=None, person=cast.treasurer, manager=cast.service)
    assert manager_of(cast.treasurer) is None
    actions.set_managers(actor=None, managers={cast.treasurer: cast.analyst, cast.analyst: None})
    assert manager_of(cast.treasurer) == cast.analyst
