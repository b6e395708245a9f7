"""What is plugged in where. The lower layers leave these places empty, and `connect` fills them as Django starts.

Listeners that belong to a running process are not here: the job runner, the watcher of waiting requests and the relay
add themselves to `outbox.listeners` and `tree.listeners` when they start, and leave when they stop. Nor are the rows
that `identity` and `runs` store for themselves after a migration, which are in their `apps.py`.
"""

import threading

from allauth.mfa.signals import authentication_failed
from django.contrib.auth.signals import user_login_failed
from django.db import connections
from django.db.models.signals import post_migrate

from identity import actions as identity_actions
from identity import authority, failed_sign_ins, totp
from identity import signals as identity_signals
from identity.admin import hooks as admin_hooks
from identity.audit import redacting
from identity.scim import groups as scim_groups
from identity.scim import managers as scim_managers
from identity.sso import links
from inbox.admin import front_page, menu
from inbox.audit import lines as log_lines
from inbox.item import timeline
from inbox.lists import bulk, prompts
from inbox.notifications import chat, recipients, reminders
from inbox.notifications import hooks as notify
from inbox.notifications import sending as mail
from inbox.people import impact, invitations, sign_in_mail, uploads
from inbox.receipts import timeline as receipts_timeline
from inbox.reports import exports
from inbox.reports import index as register
from inbox.retention import forgetting
from inbox.upkeep import open_steps, workload
from openwop_host.api.v1 import deliveries as major_1
from openwop_host.approvals import attachments, callbacks, thread, voting
from openwop_host.effects import ledger
from openwop_host.engine.children import ContinueChildren, Ended, StartChildren, StopChildren
from openwop_host.engine.commands import CallHttp, CloseInterrupt, NewRound, OpenInterrupt
from openwop_host.engine.policy.commands import AskStep, CarryVote, CheckChange, RouteRequest
from openwop_host.jobs import outbox
from openwop_host.jobs.outbox import Handler
from openwop_host.ops import housekeeping
from openwop_host.ops.backup import revocations
from openwop_host.policies import loading, submitting
from openwop_host.policies import steps as policy_steps
from openwop_host.receipts import uses
from openwop_host.retention import emptying, erasing, remains, sweeping
from openwop_host.runs import (
    amounts,
    catalogue,
    children,
    outcomes,
    precheck,
    requests,
    rerouting,
    separation,
    timers,
    titles,
    tree,
)
from openwop_host.webhooks import dialects, queueing
from openwop_host.webhooks import sending as webhooks

# What the driver does about each of the engine's commands, in this order and inside the run's transaction.
PERFORMERS: tree.Performers = {
    OpenInterrupt: [
        attachments.attach,  # first, because the gate's row holds the files' names and digests
        tree.Tree.open_gate,
        callbacks.announce,
        rerouting.plan_escalation,
        requests.await_correction,
        notify.gate_opened,
    ],
    CloseInterrupt: [tree.Tree.close_gate, requests.end_correction, policy_steps.ask_those_waiting, notify.gate_closed],
    NewRound: [tree.Tree.begin_round],
    RouteRequest: [submitting.route_request],
    CheckChange: [submitting.check_change],
    AskStep: [policy_steps.ask],
    CarryVote: [policy_steps.carry_vote],
    CallHttp: [ledger.claim],
    StartChildren: [children.start],
    ContinueChildren: [children.resume],
    StopChildren: [children.stop],
    Ended: [children.report, notify.run_ended],
}

# By the kind that is stored in a job's row, which therefore never changes.
JOBS = {
    "timer": Handler(timers.wake),
    "dispatch": Handler(children.carry_on),
    "escalate": Handler(rerouting.escalate),
    "recheck-steps": Handler(separation.recheck, slow=True),  # it reads every open gate
    "recheck-fallbacks": Handler(policy_steps.recheck, slow=True),
    "overdue": Handler(policy_steps.mark_overdue),
    "http": Handler(ledger.carry_out, slow=True),
    "callback": Handler(callbacks.deliver, slow=True, max_attempts=12),
    "purge-upload": Handler(attachments.purge),
    "webhook-news": Handler(webhooks.wake_lanes),
    "webhook": Handler(webhooks.send_next, slow=True),
    "webhook-purge": Handler(webhooks.purge),
    "seal": Handler(housekeeping.seal_audit_log),
    "housekeeping": Handler(housekeeping.delete_expired),
    revocations.KIND: Handler(revocations.carry_over),
    "retention": Handler(sweeping.sweep, slow=True),
    "retention-remains": Handler(remains.clear, slow=True),
    "erase": Handler(erasing.job, slow=True),
    "tell-opened": Handler(recipients.tell_opened),
    "tell-deadline": Handler(recipients.tell_deadline),
    "tell-sent-back": Handler(recipients.tell_sent_back),
    "tell-edited": Handler(recipients.tell_edited),
    "tell-outcome": Handler(recipients.tell_outcome),
    "tell-message": Handler(recipients.tell_message),
    "remind": Handler(reminders.sweep, slow=True),  # it reads every open gate, and timers must not wait for that
    "mail": Handler(mail.send_due, slow=True),
    "chat": Handler(chat.deliver, slow=True, max_attempts=12),
    "bulk": Handler(bulk.carry_on, slow=True, max_attempts=20),
    "forget-bulk": Handler(bulk.forget),
    "index-register": Handler(register.job, slow=True),
    "index-log": Handler(log_lines.job, slow=True),
    "export-register": Handler(exports.write, slow=True, max_attempts=3),
    "forget-export": Handler(exports.forget),
    "count-workload": Handler(workload.job, slow=True),
    "invitation": Handler(invitations.send, slow=True, max_attempts=20),
    "password-reset": Handler(sign_in_mail.send_reset, slow=True, max_attempts=8),
    "sign-in-notice": Handler(sign_in_mail.send_notice, slow=True, max_attempts=20),
    "import_people": Handler(uploads.run, slow=True, max_attempts=3),
    "forget_upload": Handler(uploads.forget),
}


def connect() -> None:
    # Django finds a thread's connection by way of an exception, to allow for async views. We have none, and ask often.
    connections._connections = threading.local()  # type: ignore[attr-defined]

    tree.performers = PERFORMERS
    tree.before_writing = [submitting.record, requests.record, register.note_changes]
    tree.after_writing = [separation.review, policy_steps.fall_back, amounts.review]
    tree.children_ask = outcomes.children_ask
    tree.observers = [queueing.queue]
    precheck.check_uploads = attachments.own_uploads
    catalogue.adopt = loading.adopt
    precheck.check_policy = submitting.check_ahead
    outbox.HANDLERS = JOBS
    dialects.BY_MAJOR = {1: major_1.MAJOR_1, 2: major_1.MAJOR_2_BESIDE_IT}

    policy_steps.overdue.connect(notify.gate_overdue)
    rerouting.rerouted.connect(notify.gate_rerouted)
    authority.holders_changed.connect(separation.plan_recheck)
    authority.holders_changed.connect(policy_steps.plan_recheck)
    thread.posted.connect(prompts.message_posted)
    thread.posted.connect(notify.message_posted)
    voting.edited.connect(titles.follow_edit)
    voting.edited.connect(notify.gate_edited)
    requests.settled.connect(notify.request_settled)
    uses.revoked.connect(register.note_revoked)
    register.caught_up.connect(open_steps.copy)
    identity_actions.reactivating.connect(links.keep_leavers_out)
    identity_actions.reactivating.connect(erasing.keep_erased_out)
    emptying.emptied.connect(forgetting.request_emptied)
    redacting.redacted.connect(log_lines.redacted)
    erasing.erased.connect(forgetting.person_erased)
    links.confirmed.connect(scim_groups.apply_waiting_memberships)
    links.confirmed.connect(scim_managers.apply_waiting)
    identity_signals.password_forgotten.connect(sign_in_mail.password_forgotten)
    identity_signals.sign_in_changed.connect(sign_in_mail.sign_in_changed)
    for signal in totp.CHANGES:
        signal.connect(totp.audit_change)
    user_login_failed.connect(failed_sign_ins.wrong_password)
    authentication_failed.connect(failed_sign_ins.wrong_code)
    post_migrate.connect(housekeeping.start_recurring_jobs)
    post_migrate.connect(register.start)
    post_migrate.connect(log_lines.start)

    timeline.SOURCES = [receipts_timeline.entries]
    admin_hooks.impact_of = impact.impact_of
    admin_hooks.front_page = front_page.show
    admin_hooks.menu = menu.menu
