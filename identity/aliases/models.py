from django.db import models

from identity.models import Account


class Alias(models.Model):
    """What another system calls a person, such as `github:octocat`. It can name a requester, and never an approver."""

    name = models.CharField(max_length=254, primary_key=True)
    person = models.ForeignKey(Account, models.CASCADE, related_name="aliases")

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "aliases"
