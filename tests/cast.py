"""The people whom the tests are about."""

from types import SimpleNamespace

from identity import actions
from identity.models import Account, Group, Role

PASSWORD = "correct horse battery"


def person(job, *, groups=(), roles=()):
    account = actions.create_person(actor=None, email=f"{job}@example.com", name=job.title(), password=PASSWORD)
    for group in groups:
        actions.add_member(actor=None, group=group, account=account)
    for role in roles:
        actions.grant_role(actor=None, role=role, holder=account)
    return account


def make_cast():
    """The group finance holds the clerk, the analyst, the treasurer and the requester."""
    finance = actions.create_keyed(Group, actor=None, key="finance", label="Finance")
    controller_role = actions.create_keyed(Role, actor=None, key="controller", label="Controller")
    return SimpleNamespace(
        finance=finance,
        controller_role=controller_role,
        clerk=person("clerk", groups=[finance]),
        analyst=person("analyst", groups=[finance]),
        treasurer=person("treasurer", groups=[finance]),
        requester=person("requester", groups=[finance]),
        controller=person("controller", roles=[controller_role]),
        outsider=person("outsider"),
        admin=actions.create_first_admin(email="admin@example.com", password=PASSWORD),
        service=actions.create_service(actor=None, service_name="billing"),
    )


def print_keys():
    for job, account in vars(make_cast()).items():
        if isinstance(account, Account):
            print(job, actions.issue_key(actor=None, owner=account)[1])
