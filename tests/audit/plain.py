from unittest import mock

from identity.audit import chain, sealing


def seal_as_released():
    """As 0.1.0 did, with each body inside what is signed."""
    with (
        mock.patch.object(chain, "new_salt", str),
        mock.patch.object(chain, "document", lambda *values: chain.plain_document(*values[:3])),
        mock.patch.object(sealing, "_people_by_id", lambda *_: {}),
    ):
        sealing.seal_all()
