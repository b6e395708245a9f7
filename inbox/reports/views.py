"""The register, its exceptions, its reports and its exports."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.cache import cache
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from identity.models import Account
from inbox import spreadsheets
from inbox.audit import pack
from inbox.reports import access, exceptions, exports, figures, index, rows, shapes
from inbox.reports.filters import Filters
from inbox.reports.models import Change, Export

PAGE_SIZE = 50
CHUNKS_WHILE_WAITING = 3
LINES_SHOWN = 200


def for_readers(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """The view gets the filters of the address, limited to what this person may see."""

    @wraps(view)
    def checked(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if (allowed := access.workflows_open_to(cast(Account, request.user).pk)) == []:
            raise PermissionDenied
        return view(request, Filters(request.GET, allowed), **kwargs)

    return never_cache(login_required(checked))


def _behind() -> int:
    """Catches up as far as a page can wait. Returns how many changes are left, which a job then takes on."""
    if not index.catch_up(CHUNKS_WHILE_WAITING):
        return 0
    index.hurry()
    return Change.objects.count()


def _show(request: HttpRequest, filters: Filters, name: str, context: dict[str, Any]) -> HttpResponse:
    kept = request.GET.copy()
    kept.pop("before", None)
    chips = [(label, value, _with(kept, **{key: ""})) for key, label, value in filters.chips()]
    context |= {"filters": filters, "chips": chips, "query": _with(kept), "is_whole": filters.allowed is None}
    return render(request, f"reports/{name}.html", context, status=200 if filters.is_valid() else 400)


def _with(query: Any, **changes: str) -> str:
    changed = query.copy()
    for name, value in (changed.dict() | changes).items():
        changed.setlist(name, [value] if value else [])
    return f"?{changed.urlencode()}"


@require_safe
@for_readers
def register(request: HttpRequest, filters: Filters) -> HttpResponse:
    behind, totals = _behind(), filters.totals()
    before = request.GET.get("before", "").replace("\0", "")
    entries = filters.newest(PAGE_SIZE + 1, before) if totals.count else []
    context = {
        "tab": "exceptions" if request.GET.get("exception") else "register",
        "behind": behind,
        "totals": totals,
        "count": f"{totals.count:,}",
        "sums": [f"{total:,f} {currency}" for total, currency in totals.sums],
        "rows": rows.rows_of(entries[:PAGE_SIZE], filters),
        "next": _with(request.GET, before=entries[PAGE_SIZE - 1].pk) if len(entries) > PAGE_SIZE else "",
        "is_later_page": bool(before),
        "kinds": _exception_counts(request, filters) if request.GET.get("exception") else [],
    }
    return _show(request, filters, "register", context)


def _exception_counts(request: HttpRequest, filters: Filters) -> list[tuple[Any, int, str, bool]]:
    of_any_kind = request.GET.copy()
    of_any_kind["exception"], counts = "any", Counter[str]()
    for bits, count in Filters(of_any_kind, filters.allowed).by_shape(["exceptions"]):
        counts.update({kind: count for kind, bit in exceptions.BITS.items() if bits & bit})
    return [
        (label, counts[kind], _with(request.GET, exception=kind, before=""), request.GET["exception"] == kind)
        for kind, label in exceptions.KINDS.items()
    ]


@require_safe
@for_readers
def report(request: HttpRequest, filters: Filters, by: str = "workflow") -> HttpResponse:
    behind = _behind()
    asked = repr(
        (
            index.version(),
            by,
            request.GET.urlencode(),
            filters.workflows,
            filters.shared,
            timezone.get_current_timezone_name(),
        )
    )
    key = f"report:{hashlib.sha256(asked.encode()).hexdigest()}"
    lines = (
        cast(list[figures.Line], cache.get_or_set(key, lambda: figures.lines(filters, by), 3600))
        if filters.is_valid()
        else []
    )
    context = {
        "tab": "reports",
        "behind": behind,
        "by": by,
        "by_label": figures.BY[by],
        "choices": figures.BY,
        "counts_rounds": by in ("step", "group"),
        "bands": {band: label for band, (label, _outcomes) in shapes.BANDS.items()},
        "lines": list(_drawn(request, lines[:LINES_SHOWN], by)),
        "left_out": max(len(lines) - LINES_SHOWN, 0),
    }
    return _show(request, filters, "report", context)


def _drawn(request: HttpRequest, lines: list[figures.Line], by: str) -> Iterator[dict[str, Any]]:
    """Each line with the geometry of its bars, in hundredths of the widest."""
    most, longest = max([line.count for line in lines] + [1]), max([line.slowest_tenth or 0 for line in lines] + [1])
    register = reverse("reports:register")
    for line in lines:
        bars, x = [], 0.0
        for band, (label, _outcomes) in ((band, told) for band, told in shapes.BANDS.items() if line.bands[band]):
            width = 100 * line.bands[band] / most
            # A step's outcome is not its request's, which is what the register filters by.
            narrowed = {"outcome": band} if by in ("workflow", "month") else {}
            url = register + _with(request.GET, **line.query, **narrowed)
            bars.append(
                {
                    "band": band,
                    "label": label,
                    "count": f"{line.bands[band]:,}",
                    "x": f"{x:.2f}%",
                    "width": f"{width:.2f}%",
                    "url": url,
                }
            )
            x += width
        times = [
            (rows.duration(ms), f"{100 * ms / longest:.2f}%")
            for ms in (line.median, line.slowest_tenth)
            if ms is not None
        ]
        yield {
            "label": line.label,
            "url": register + _with(request.GET, **line.query),
            "count": f"{line.count:,}",
            "bars": bars,
            "times": times,
        }


@require_POST
@for_readers
def export(request: HttpRequest, filters: Filters) -> HttpResponseBase:
    by, _dot, kind = request.POST.get("as", "").partition(".")
    if by not in ("request", "vote") or kind not in spreadsheets.MEDIA_TYPES or not filters.is_valid():
        return redirect(reverse("reports:register") + _with(request.GET))
    person, name = cast(Account, request.user), f"{by}s-{timezone.localdate()}.{kind}"
    behind, total = _behind(), filters.totals().count
    exports.note_in_log(person, filters, total)
    if behind or total > exports.AT_ONCE:
        return redirect("reports:progress", exports.begin(person, _with(request.GET, by=by)[1:], name, total).pk)
    spreadsheets.write(file := io.BytesIO(), kind, *rows.table(filters, by))
    return HttpResponse(file.getvalue(), headers=_download_headers(name))


@require_POST
@for_readers
def export_pack(request: HttpRequest, filters: Filters) -> HttpResponseBase:
    """Always by a job, since even a few requests can have large files."""
    behind, total, person = _behind(), filters.totals().count, cast(Account, request.user)
    if problem := _("The register is still catching up. Try again in a moment.") if behind else pack.too_many(total):
        messages.error(request, problem)
    if problem or not total:
        return redirect(reverse("reports:register") + _with(request.GET))
    pack.note_in_log(person, [chip[0] for chip in filters.chips()], total)
    name = f"evidence-{timezone.localdate()}.zip"
    return redirect("reports:progress", exports.begin(person, _with(request.GET)[1:], name, total).pk)


def _download_headers(name: str) -> dict[str, str]:
    media_type = (spreadsheets.MEDIA_TYPES | {"zip": "application/zip"})[name.rpartition(".")[2]]
    return {"Content-Type": media_type, "Content-Disposition": f'attachment; filename="{name}"'}


@require_safe
@for_readers
def progress(request: HttpRequest, filters: Filters, export_id: str) -> HttpResponseBase:
    made = get_object_or_404(Export, pk=export_id, person=request.user.pk)
    if made.size is not None and "download" in request.GET:
        return StreamingHttpResponse(exports.content(made), headers=_download_headers(made.name))
    context = {"export": made, "done": f"{made.done:,}", "total": f"{made.total:,}"}
    return render(request, "reports/progress.html", context)
