from django.contrib.auth.management.commands import createsuperuser

from identity.management.base import MigratingCommand


class Command(MigratingCommand, createsuperuser.Command):
    help = "Create a person who holds the role admin. With --noinput, DJANGO_SUPERUSER_PASSWORD is the password."
