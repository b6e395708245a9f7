import pytest

from identity import encryption

OTHER = "another secret, just as long as the settings would want it to be"


@pytest.mark.parametrize("text", ["", "x", "Grüße 🔑", "fernet:gAAAA", "long " * 1000])
def test_text_comes_back_and_its_stored_form_can_be_found(text):
    stored = encryption.encrypt(text)
    assert encryption.CIPHERTEXT.fullmatch(stored)
    assert stored != encryption.encrypt(text)
    assert encryption.decrypt(stored) == text


def test_an_earlier_secret_opens_it_only_while_it_is_a_fallback(settings):
    stored, earlier = encryption.encrypt("hunter2"), settings.SECRET_KEY
    settings.SECRET_KEY = OTHER
    with pytest.raises(encryption.Unreadable, match="SECRET_KEY_FALLBACKS"):
        encryption.decrypt(stored)
    settings.SECRET_KEY_FALLBACKS = [earlier]
    assert encryption.decrypt(stored) == "hunter2"
