"""What a person should be told by mail. Both are sent inside a transaction, with `person`."""

from django.dispatch import Signal

# With `change`, a name such as "password_changed", and `email` if that is not their present one.
sign_in_changed = Signal()
password_forgotten = Signal()
