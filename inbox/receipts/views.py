from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from inbox import items
from openwop_host.engine.errors import Refusal
from openwop_host.receipts import uses
from openwop_host.runs import story


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@login_required
def revoke(request: HttpRequest, request_id: str) -> HttpResponse:
    caller = items.caller_of(request)
    try:
        told = story.of(caller, request_id)
    except Refusal:
        raise Http404 from None
    if request.method != "POST" and uses.may_revoke(caller, told):
        return render(request, "receipts/revoke.html", {"asked": told.request})
    if request.method == "POST":
        try:
            uses.revoke(caller, request_id)
        except Refusal as refusal:
            causes = {
                "redeemed": _("It was not revoked, because it has already been used."),
                "not_requester": _("Only a requester or an admin can revoke an approval."),
            }
            messages.error(request, causes.get(refusal.reason) or _("There is no approval to revoke."))
        else:
            messages.success(request, _("The approval is revoked."))
    return redirect("requests:show", request_id)
