"""What an identity provider has told us over SCIM. People and groups themselves live in `identity.models`."""

from django.db import models

from identity import callers
from identity.models import Group, new_subject_id
from identity.sso.models import Identity, Provider


class Connection(models.Model):
    """One credential of one identity provider. Change it through `identity.scim.connections`."""

    provider = models.ForeignKey(
        Provider,
        models.PROTECT,
        related_name="scim_connections",
        help_text="Its people sign in through this provider. It cannot be changed later.",
    )
    key = models.CharField(max_length=24, unique=True, default=new_subject_id, editable=False)
    label = models.CharField(max_length=200, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    enabled = models.BooleanField(default=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True, editable=False, help_text="To within five minutes.")

    class Meta:
        verbose_name = "SCIM connection"

    def __str__(self) -> str:
        return self.label or str(self.provider)

    @property
    def ref(self) -> str:
        return f"scim:{self.key}"

    @property
    def issuer(self) -> str:
        return f"{callers.issuer('scim')}:{self.key}"


class Resource(models.Model):
    """Columns named `folded_...` hold a value in lower case, which is how SCIM compares and sorts it."""

    connection = models.ForeignKey(Connection, models.PROTECT, related_name="+")
    scim_id = models.CharField(max_length=24, unique=True, default=new_subject_id)
    created_at = models.DateTimeField(auto_now_add=True)
    modified_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True


class ScimUser(Resource):
    identity = models.OneToOneField(Identity, models.PROTECT, related_name="scim_user")
    document = models.JSONField(help_text="The attributes as the provider last sent them.")
    active = models.BooleanField()
    # Not a foreign key: a directory may name a manager before it creates them.
    manager_value = models.CharField(max_length=255, null=True, db_index=True)  # noqa: DJ001
    folded_user_name = models.TextField()
    folded_display_name = models.TextField(null=True)  # noqa: DJ001 (SCIM tells absent from empty)
    folded_given_name = models.TextField(null=True)  # noqa: DJ001
    folded_family_name = models.TextField(null=True)  # noqa: DJ001

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connection", "folded_user_name"], name="scim_one_user_name")]


class ScimEmail(models.Model):
    """A copy of one of a user's `emails`, for filters."""

    user = models.ForeignKey(ScimUser, models.CASCADE, related_name="emails")
    folded_value = models.TextField(null=True, db_index=True)  # noqa: DJ001
    folded_type = models.TextField(null=True)  # noqa: DJ001
    primary = models.BooleanField(null=True)


class ScimGroup(Resource):
    group = models.OneToOneField(Group, models.CASCADE, related_name="scim_group")
    display_name = models.TextField()
    folded_display_name = models.TextField()
    external_id = models.TextField(null=True)  # noqa: DJ001

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["connection", "folded_display_name"], name="scim_one_group_name")
        ]


class ScimMember(models.Model):
    """A membership as the provider sees it. It counts for approvals once the user's identity has an account."""

    group = models.ForeignKey(ScimGroup, models.CASCADE, related_name="members", db_index=False)
    user = models.ForeignKey(ScimUser, models.CASCADE, related_name="memberships")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "user"], name="scim_one_membership")]
