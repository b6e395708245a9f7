"""SimpleSAMLphp, unpacked from Debian's package as .ci/run does, under PHP's own server on loopback."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.live import eventually, free_port
from tests.sso.idp import key_pair

PERSISTENT = "urn:oasis:names:tc:SAML:2.0:nameid-format:persistent"
FOLDER = Path(os.environ.get("SIMPLESAMLPHP_DIR", "/opt/simplesamlphp/usr/share/simplesamlphp"))


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(folder, *, ours, users):
    """Yields its address. As localhost it is another site than 127.0.0.1, so browsers treat cookies as in real use."""
    folder.mkdir()
    port = free_port()
    url = f"http://localhost:{port}"
    for name, text in zip(("idp.key", "idp.crt"), key_pair("idp"), strict=True):
        (folder / name).write_text(text)
    config = {
        "baseurlpath": f"{url}/",
        "secretsalt": "only-for-this-test",
        "auth.adminpassword": "only-for-this-test",
        "timezone": "UTC",
        "enable.saml20-idp": True,
        "module.enable": {"exampleauth": True},
        "logging.handler": "errorlog",
        "session.cookie.secure": False,
        "session.phpsession.savepath": str(folder),
        **dict.fromkeys(("certdir", "metadatadir", "tempdir"), f"{folder}/"),
    }
    hosted = {
        "host": "__DEFAULT__",
        "privatekey": "idp.key",
        "certificate": "idp.crt",
        "auth": "staff",
        "NameIDFormat": PERSISTENT,
        "authproc": {"1": {"class": "saml:AttributeNameID", "attribute": "id", "Format": PERSISTENT}},
    }
    for name, variable, value in [
        ("config", "config", config),
        ("authsources", "config", {"staff": {"0": "exampleauth:UserPass", **users}}),
        ("saml20-idp-hosted", "metadata", {"urn:example:idp": hosted}),
        ("saml20-sp-remote", "metadata", {f"{ours}metadata/": {"AssertionConsumerService": f"{ours}acs/"}}),
    ]:
        (folder / f"{name}.php").write_text(f"<?php ${variable} = json_decode('{json.dumps(value)}', true);")
    command = ["php", "-S", f"127.0.0.1:{port}", "-t", FOLDER / "www"]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, env=os.environ | {"SIMPLESAMLPHP_CONFIG_DIR": str(folder)}, stderr=log)
    try:
        eventually(lambda: _listens(port))
        yield url
    finally:
        server.kill()
        server.wait()
