"""Files that go with a request. They are stored at once, since a browser cannot put them back after a refusal."""

from typing import Any, NamedTuple

from django import forms
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext as _

from identity.callers import Caller
from inbox.fields import base
from openwop_host.approvals import attachments
from openwop_host.approvals.models import Attachment
from openwop_host.engine.errors import Refusal
from openwop_host.engine.nodes.approval import MAX_ATTACHMENTS


class ChosenFiles(NamedTuple):
    kept: list[str]
    new: list[UploadedFile]


class FilesInput(base.Widget):
    template_name = "fields/files.html"
    needs_multipart_form = True

    class Media:
        js = [forms.Script("fields/files.js", type="module")]

    def __init__(self, owner_id: int) -> None:
        super().__init__()
        self.owner_id = owner_id
        self.kept: list[Attachment] | None = None

    def value_from_datadict(self, data: Any, files: Any, name: str) -> ChosenFiles:
        return ChosenFiles(base.listed(data, f"{name}-kept"), base.listed(files, name))

    def use_required_attribute(self, initial: Any) -> bool:
        return False  # files kept from an earlier try count too

    def own(self, ids: list[str]) -> list[Attachment]:
        ids = [key for key in dict.fromkeys(ids[:MAX_ATTACHMENTS]) if key.isalnum()]
        found = Attachment.objects.filter(owner_id=self.owner_id).in_bulk(ids)
        return [found[key] for key in ids if key in found]

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        kept = (
            self.own(value.kept if isinstance(value, ChosenFiles) else value or []) if self.kept is None else self.kept
        )
        limits = {"each": attachments.MAX_BYTES, "all": settings.INBOX_MAX_UPLOAD_BYTES, "count": MAX_ATTACHMENTS}
        return super().get_context(name, value, attrs) | {"kept": kept, "limits": limits}


class FilesField(forms.Field):
    """Cleans to a list of the caller's `Attachment` rows. `initial` takes their ids."""

    widget: FilesInput

    def __init__(self, caller: Caller, **options: Any) -> None:
        super().__init__(widget=FilesInput(caller.id), **options)
        self.caller = caller

    def clean(self, value: ChosenFiles) -> list[Attachment]:
        kept = self.widget.kept = self.widget.own(value.kept)
        problems = []
        for file in value.new:
            if len(kept) == MAX_ATTACHMENTS:
                problems.append(_("A request takes %(count)s files at most.") % {"count": MAX_ATTACHMENTS})
                break
            try:
                stored = attachments.upload(self.caller, file.name or "", file.read())
            except Refusal as refusal:
                problem = refusal.problem if refusal.field == "file" else refusal.message
                problems.append(f"{file.name}: {problem.rstrip('.')}.")
            else:
                if not any((stored.name, stored.sha256) == (other.name, other.sha256) for other in kept):
                    kept.append(stored)
        if self.required and not kept and not problems:
            problems.append(_("Choose a file."))
        if problems:
            raise forms.ValidationError(problems)
        return kept
