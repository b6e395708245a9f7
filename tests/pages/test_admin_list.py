from identity import actions, callers
from openwop_host.runs import rows
from openwop_host.runs.actions import cancel_run

LIST = "/admin/runs/gate/"


def test_admins_filter_by_open_closed_and_stuck(cast, ask, signed_in):
    ask("Healthy")
    ask("Short of people", requiredApprovals=3)
    cancel_run(callers.from_session(cast.service.member), ask("Withdrawn", requiredApprovals=3).run_id)
    actions.remove_member(actor=None, group=cast.finance, account=cast.clerk)
    client = signed_in(cast.admin)

    def listed(state):
        return {gate.title for gate in client.get(LIST, {"state": state}).context["cl"].result_list}

    assert listed("open") == {"Healthy", "Short of people"}
    assert listed("closed") == {"Withdrawn"}
    assert listed("stuck") == {"Short of people"}
    assert "2 could still vote" in client.get(LIST, {"state": "stuck"}).text


def test_the_list_is_read_only_and_for_admins(cast, ask, signed_in):
    gate, admin = ask(), signed_in(cast.admin)
    assert LIST in admin.get("/admin/").text
    assert admin.get(f"{LIST}add/").status_code == 403
    assert admin.post(f"{LIST}{gate.id}/delete/").status_code == 404
    assert f"/inbox/{gate.id}/" in admin.post(f"{LIST}{gate.id}/change/", {"outcome": "granted"}).text
    assert rows.get_gate(gate.id) == gate
    assert signed_in(cast.clerk).get(LIST, follow=True).status_code == 403
