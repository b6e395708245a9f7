from django import template
from django.http import HttpRequest

from inbox import items
from inbox.requests import corrections, withdrawing
from openwop_host.runs.models import Request

register = template.Library()


@register.simple_tag
def requester_may(http_request: HttpRequest, request_id: str) -> dict[str, bool]:
    caller, request = items.caller_of(http_request), Request.objects.get(pk=request_id)
    return {"correct": corrections.may_correct(caller, request), "withdraw": withdrawing.may_withdraw(caller, request)}
