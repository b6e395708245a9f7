"""Passes on what a leaver had to their successor."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from identity import actions, authority, grants, managers
from identity.directory import Bound
from identity.models import Account, Group, Role
from inbox.upkeep import open_steps
from openwop_host.engine.errors import Refusal
from openwop_host.runs import rerouting


def groups_of(leavers: Sequence[Account]) -> QuerySet[Group]:
    """A group that a directory keeps is left to the directory."""
    return Group.objects.filter(user__in=leavers, scim_group=None).distinct()


def roles_of(leavers: Sequence[Account]) -> list[Role]:
    return list(dict.fromkeys(role for leaver in leavers for role in grants.roles_of(leaver)))


def reports_of(leavers: Sequence[Account]) -> QuerySet[Account]:
    return Account.objects.filter(manager__in=leavers, is_active=True).exclude(pk__in=[each.pk for each in leavers])


@authority.change(of_holders=True)
def hand_over(*, actor: Account, leavers: Sequence[Account], successor: Account, what: Collection[str]) -> None:
    """`what` holds any of requests, groups, roles and reports."""
    if successor in leavers or not Account.objects.filter(pk=successor.pk, is_active=True).exists():
        raise ValidationError(_("The successor must be someone who stays."))
    if "groups" in what:
        actions.add_members(actor=actor, memberships=[(group, successor) for group in groups_of(leavers)])
    if "roles" in what:
        actions.grant_roles(actor=actor, grants=[(role, successor) for role in roles_of(leavers)])
    if "reports" in what:
        _take_reports(actor, leavers, successor)
    if "requests" in what:
        going = [Bound("user", leaver.pk, leaver.ref) for leaver in leavers]
        reason = _("%s took over from someone who left.") % successor
        for gate_id in sorted(open_steps.asking(leavers).values_list("pk", flat=True)):
            with suppress(Refusal):  # its deadline has just passed
                # One that the successor cannot decide is in the warning, and is no worse off than with the leaver.
                rerouting.reassign(
                    actor_id=actor.pk,
                    gate_id=gate_id,
                    refs=[successor.ref],
                    reason=reason,
                    going=going,
                    even_short=True,
                )


def _take_reports(actor: Account, leavers: Sequence[Account], successor: Account) -> None:
    """A successor who stood below a leaver moves up to that leaver's place."""
    new: dict[Account, Account | None] = dict.fromkeys(reports_of(leavers), successor)
    above = managers.with_those_above({successor.pk: successor.manager_id})
    going = {leaver.pk for leaver in leavers}
    if highest := [pk for pk in above if pk in going]:
        new[successor] = Account.objects.filter(pk=above[highest[-1]] or 0).first()
    actions.set_managers(actor=actor, managers=new)
