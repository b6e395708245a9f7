"""Where this server may send a request. Nothing here does any I/O."""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from django.conf import settings
from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

MAX_URL_LENGTH = 8_192
_HOST = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?|\[[0-9a-f:.]+\]")
_LOCAL_NAME = re.compile(r"(.+\.)?localhost|metadata\.google\.internal")
_NAT64 = ip_network("64:ff9b::/96")
_IPV6_UNICAST = ip_network("2000::/3")
# Some versions of Python call these global. The last is Azure's platform address.
_NOT_GLOBAL = [ip_network(block) for block in ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16/32")]
_HINT = "INBOX_EGRESS_ALLOW does not list the host"


class Denied(Exception):
    """The request may not be sent. The message repeats no part of the URL, any of which can be a secret."""


class Target(NamedTuple):
    secure: bool
    host: str  # without the brackets of an IPv6 address
    port: int
    authority: str
    path: str
    listed: bool  # in INBOX_EGRESS_ALLOW


def target_of(url: str) -> Target:
    if len(url) > MAX_URL_LENGTH:
        raise Denied(f"The URL is longer than {MAX_URL_LENGTH} characters.")
    try:
        parts = parse_url(url)
    except LocationParseError:
        raise Denied("The URL is malformed.") from None
    if parts.scheme not in ("http", "https"):
        raise Denied("The URL must start with https://.")
    if "@" in re.split("[/?#]", url.partition("//")[2])[0]:
        raise Denied("The URL must not hold a user name or password.")
    if not parts.host or not _HOST.fullmatch(parts.host) or parts.port == 0 or re.search(r"[\x00-\x1f\x7f\\]", url):
        raise Denied("The URL is malformed.")
    secure, name = parts.scheme == "https", parts.host.removesuffix(".")
    port = parts.port or (443 if secure else 80)
    listed = not {name, f"{name}:{port}"}.isdisjoint(entry.lower() for entry in settings.INBOX_EGRESS_ALLOW)
    target = Target(secure, parts.host.strip("[]"), port, parts.netloc or name, parts.request_uri, listed)
    if not listed:
        if not secure:
            raise Denied(f"The URL must start with https://, since {_HINT}.")
        if _LOCAL_NAME.fullmatch(name):
            raise Denied(f"The URL names a local host, and {_HINT}.")
        if literal := _literal(name):
            check_address(target, literal)
    return target


def _literal(host: str) -> str | None:
    if host.startswith("["):
        return host.strip("[]")
    with suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(host))  # reads 127.1, 0x7f.1 and 2130706433 as a resolver would
    return None


def check_address(target: Target, address: str) -> None:
    try:
        public = _is_public(ip_address(address))
    except ValueError:
        raise Denied("The URL is malformed.") from None
    if not public and not target.listed:
        raise Denied(f"The URL leads to an address that is not public, and {_HINT}.")


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        inner = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        if inner:
            return _is_public(inner)
        if address not in _IPV6_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _NOT_GLOBAL)
