"""A file that waits between its upload and a yes to its preview. It is purged like any upload that no request uses."""

from django.core.exceptions import ValidationError
from django.http import Http404
from django.utils.translation import gettext as _

from identity.callers import Caller
from openwop_host.approvals import attachments
from openwop_host.approvals.models import Attachment, AttachmentContent
from openwop_host.engine.errors import Refusal


def keep(caller: Caller, name: str, content: bytes) -> str:
    try:
        return attachments.upload(caller, name, content).id
    except Refusal as refusal:
        raise ValidationError(_("The file cannot be used: %s") % refusal.message) from None


def kept_or_404(caller: Caller, file_id: str) -> tuple[Attachment, bytes]:
    mine = AttachmentContent.objects.filter(attachment__owner_id=caller.id).select_related("attachment")
    if not file_id.isalnum() or not (found := mine.filter(pk=file_id).first()):
        raise Http404
    return found.attachment, bytes(found.data)
