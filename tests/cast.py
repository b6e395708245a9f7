"""The people whom the tests are about."""

from types import SimpleNamespace

from django.core.management import call_command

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


def set_up_site():
    """Runs in a live site's own process, and prints a key for each job. The operator's is the admin's too."""
    call_command("migrate", verbosity=0)
    cast = make_cast()
    for job, account in vars(cast).items():
        if isinstance(account, Account):
            print(job, actions.issue_key(actor=None, owner=account)[1])
    scopes = ["workflows:manage", "runs:admin", "runs:read", "runs:cancel"]
    print("operator", actions.issue_key(actor=None, owner=cast.admin, scopes=scopes)[1])
