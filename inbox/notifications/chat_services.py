"""Posts to chat through apprise. No error of this module repeats any part of an address."""

import logging
from importlib import import_module
from typing import Any

from django.utils.translation import gettext as _

from openwop_host.jobs import http

TIMEOUT_SECONDS = 5
# Imported one by one and only when needed: apprise's own lookup loads every plugin, local files and desktops included.
_PLUGINS = {
    "Slack": ("slack", "NotifySlack"),
    "Microsoft Teams": ("workflows", "NotifyWorkflows"),
    "Discord": ("discord", "NotifyDiscord"),
    "Google Chat": ("google_chat", "NotifyGoogleChat"),
    "Mattermost": ("mattermost", "NotifyMattermost"),
}
_HOST_IS_CHOSEN = ("Microsoft Teams", "Mattermost")  # the others call only their own service's host
# Each service has its own markup and its own escapes. Full-width twins are plain text in all of them.
_PLAIN = {ord(mark): ord(mark) + 0xFEE0 for mark in "@<>*_~`[]\\&|{}"}

logging.getLogger("apprise").propagate = False  # it repeats addresses, tokens and replies
logging.getLogger("apprise").addHandler(logging.NullHandler())


class ChatError(Exception):
    pass


def plain(text: str) -> str:
    return text.translate(_PLAIN)


def _parse(address: str) -> tuple[str, Any, dict[str, Any]]:
    scheme = address.partition("://")[0].lower()
    for service, (module, name) in _PLUGINS.items():
        plugin = getattr(import_module(f"apprise.plugins.{module}"), name)
        schemes = [
            s
            for known in (plugin.protocol, plugin.secure_protocol)
            for s in ([known] if isinstance(known, str) else known or [])
        ]
        if options := plugin.parse_url(address) if scheme in schemes else plugin.parse_native_url(address):
            return service, plugin, options
    raise ChatError(_("This is not an address for any of: %(services)s.") % {"services": ", ".join(_PLUGINS)})


def _open(address: str) -> tuple[str, Any]:
    from apprise import AppriseAsset

    from inbox.notifications import chat_transport

    try:
        service, plugin, options = _parse(address)
        if options.get("template"):
            raise ChatError(_("An address cannot name a template."))
        fixed = {"verify": True, "redirect": False, "cto": TIMEOUT_SECONDS, "rto": TIMEOUT_SECONDS}
        asset = AppriseAsset(app_id="OpenWOP Inbox", app_desc="OpenWOP Inbox", image_url_mask="", image_url_logo="")
        channel = plugin(**options | fixed | {"asset": asset})
    except ChatError:
        raise
    except Exception:  # plugins raise several kinds, and quote the address in them
        raise ChatError(_("The address is incomplete or malformed.")) from None
    if service in _HOST_IS_CHOSEN:
        vars(import_module(plugin.__module__))["requests"] = chat_transport
        scheme = "http" if service == "Mattermost" and not channel.secure else "https"
        try:
            http.check_url(f"{scheme}://{channel.host}{f':{channel.port}' if channel.port else ''}/")
        except http.Denied as denied:
            raise ChatError(str(denied)) from None
    return service, channel


def service_of(address: str) -> str:
    """Raises `ChatError` for an address that cannot be used."""
    return _open(address)[0]


def post(address: str, text: str) -> None:
    service, channel = _open(address)
    try:
        delivered = channel.notify(body=text)
    except (http.Denied, http.Unreachable) as error:
        raise ChatError(str(error)) from None
    except Exception:  # its text may quote the address
        delivered = False
    if not delivered:
        raise ChatError(_("%(service)s could not be reached, or refused the message.") % {"service": service})
