"""`manage.py` for the tests' own servers. It differs in one thing: a password takes no time to hash."""

from django.conf import global_settings

from openwop_host.cli import main

if __name__ == "__main__":
    global_settings.PASSWORD_HASHERS.insert(0, "django.contrib.auth.hashers.MD5PasswordHasher")
    main()
