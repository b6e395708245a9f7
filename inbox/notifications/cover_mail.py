"""Mail about cover: that it is arranged, that it is over, and what the stand-in decided meanwhile."""

from collections.abc import Iterator

from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from identity.callers import Caller
from inbox.notifications import covering, request_mail
from inbox.notifications.models import CoverPeriod, Notice
from inbox.notifications.sections import LISTED, MailItem, Section, address, one_line
from openwop_host.engine.values import Json
from openwop_host.runs import story
from openwop_host.runs.models import Gate, Request


class CoverMail:
    """Adds to `told` each notice that is still worth telling."""

    def __init__(self, caller: Caller, told: list[Notice]) -> None:
        self.caller, self.told = caller, told

    def arranged(self, notices: list[Notice]) -> Iterator[Section]:
        for notice in notices:
            if not (cover := covering.not_over().filter(pk=notice.topic).first()):
                continue
            self.told.append(notice)
            first, last = (date_format(day, "D j M Y") for day in covering.days(cover))
            words = {"absent": one_line(str(cover.absent)), "deputy": one_line(str(cover.deputy))}
            words |= {"first": first, "last": last, "zone": covering.zone_of(cover).key}
            if cover.deputy_id == self.caller.id:
                heading = _("You stand in for %(absent)s")
                note = _(
                    "From %(first)s to %(last)s (%(zone)s), whatever waits for %(absent)s is in your inbox too. "
                    "Your votes will record that you acted for them. You can end this in your settings."
                )
            else:
                heading = _("%(deputy)s stands in for you")
                note = _(
                    "An admin has arranged that from %(first)s to %(last)s (%(zone)s), %(deputy)s can decide whatever "
                    "you could. You can end this in your settings."
                )
            yield Section(heading % words, note=note % words)

    def over(self, notices: list[Notice]) -> Iterator[Section]:
        for notice in notices:
            period = CoverPeriod.objects.select_related("absent", "deputy", "ended_by").filter(pk=notice.about).first()
            if period and (section := self._over(period)):
                self.told.append(notice)
                yield section

    def _over(self, period: CoverPeriod) -> Section | None:
        words = {"absent": one_line(str(period.absent)), "deputy": one_line(str(period.deputy))}
        is_absent, is_own_act = self.caller.id == period.absent_id, self.caller.id == period.ended_by_id
        had_begun = period.starts_at <= period.ends_at
        ended_by = _("%s ended it.") % one_line(str(period.ended_by)) if period.ended_by and not is_own_act else ""
        votes = covering.votes_in(period) if is_absent else []
        if is_own_act and not votes:
            return None
        if not is_absent:
            heading = (
                _("You no longer stand in for %(absent)s") if had_begun else _("You will not stand in for %(absent)s")
            )
            return Section(heading % words, note=ended_by)
        if not votes:
            heading = (
                _("%(deputy)s no longer stands in for you") if had_begun else _("%(deputy)s will not stand in for you")
            )
            nothing = _("%(deputy)s decided nothing for you.") % words if had_begun else ""
            return Section(heading % words, note=f"{ended_by} {nothing}".strip())
        heading = ngettext(
            "Cover has ended: %(deputy)s made %(count)d decision for you",
            "Cover has ended: %(deputy)s made %(count)d decisions for you",
            len(votes),
        ) % (words | {"count": len(votes)})
        entries = list(self._decisions(votes[:LISTED]))
        section = Section(heading, entries, len(votes) - len(entries), ended_by)
        section.action, section.url = _("See them all"), f"{address('inbox:list')}?view=decided&by=stand-in"
        return section

    def _decisions(self, votes: list[tuple[str, Json]]) -> Iterator[MailItem]:
        requests = dict(Gate.objects.filter(pk__in=[gate_id for gate_id, _vote in votes]).values_list("pk", "request"))
        found = story.of_many(self.caller, list(Request.objects.filter(pk__in=requests.values())))
        stories = {told.request.pk: told for told in found}
        for gate_id, vote in votes:
            if told := stories.get(requests[gate_id]):
                item = request_mail.entry(told, [vote])
                item.facts.insert(0, _("Now: %s") % request_mail.label(told))
                yield item
