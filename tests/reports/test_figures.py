"""Volume, outcomes and time to decide."""

import pytest

from inbox.reports import figures
from tests.reports.conftest import shown

HOUR = 3_600_000


@pytest.mark.parametrize("by", figures.BY)
def test_a_line_counts_times_and_leads_to_its_rows(api, auditor, clock, by):
    asked = [api.service.ask(title=f"Invoice {number}") for number in range(4)]
    for run_id, action, hours in zip(asked, ("accept", "accept", "reject"), (3, 2, 10), strict=False):
        clock.wait(hours * HOUR)
        api.clerk.vote(run_id, action)
    lines = [line for line in auditor.get(f"/inbox/reports/{by}/").context["lines"] if line["bars"]]
    [line] = lines
    assert {bar["band"]: bar["count"] for bar in line["bars"]} == {"approved": "2", "rejected": "1", "pending": "1"}
    assert [text for text, _width in line["times"]] == ["5 hours", "13 hours"]
    assert len(auditor.get(line["url"]).context["rows"]) == len(shown(auditor)["rows"]) == 4


def test_a_report_is_never_stale(api, auditor):
    run_id = api.service.ask()
    auditor.get("/inbox/reports/")
    api.clerk.vote(run_id)
    assert [bar["band"] for bar in auditor.get("/inbox/reports/").context["lines"][0]["bars"]] == ["approved"]
