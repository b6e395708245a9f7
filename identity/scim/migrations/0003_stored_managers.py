"""A directory sends a manager again only when it changes, so those that were merely stored take effect here."""

from django.db import migrations

ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"


def adopt(apps, schema_editor):
    users = list(apps.get_model("scim", "ScimUser").objects.select_related("identity").order_by("pk"))
    accounts = {}
    for name_of in (lambda user: user.folded_user_name, lambda user: user.identity.key, lambda user: user.scim_id):
        accounts |= {(user.connection_id, name_of(user)): user.identity.account_id for user in users}
    managers = {}
    for user in users:
        value = (user.document.get(ENTERPRISE, {}).get("manager", {}).get("value") or "")[:255]
        if not value:
            continue
        type(user).objects.filter(pk=user.pk).update(manager_value=value)
        person = user.identity.account_id
        above = manager = accounts.get((user.connection_id, value)) or accounts.get((user.connection_id, value.lower()))
        while above and above != person:
            above = managers.get(above)
        if person and manager and not above:  # no circle
            managers[person] = manager
            apps.get_model("identity", "Account").objects.filter(pk=person, manager=None).update(manager_id=manager)


class Migration(migrations.Migration):
    dependencies = [("scim", "0002_manager_value"), ("identity", "0003_manager")]

    operations = [migrations.RunPython(adopt, migrations.RunPython.noop)]
