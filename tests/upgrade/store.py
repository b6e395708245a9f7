"""Fills a store as users of the released version did: by commands, the API, pages and SCIM."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import requests

from tests.at_rest.copies import leaks
from tests.live import eventually
from tests.upgrade import release
from tests.upgrade.clients import (
    PASSWORD,
    Browser,
    Program,
    Repeatable,
    approval,
    authenticator_code,
    email,
    in_path,
    path_of,
)

PEOPLE = """email,name,groups,roles
clerk@example.com,Zoë Clerk,finance,
analyst@example.com,Analyst,finance,
treasurer@example.com,Treasurer,finance,
requester@example.com,Requester,finance,
leaver@example.com,Leaver,finance,
newcomer@example.com,Newcomer,finance,
controller@example.com,Controller,,controller
director@example.com,Director,,
deputy@example.com,Deputy,,
"""
SERVICE_SCOPES = ["runs:create", "runs:read", "runs:cancel", "manifest:read", "artifacts:read", "webhooks:manage"]
PDF = b"%PDF-1.4\n" + bytes(range(256)) * 64
IBAN = "XX00 1234 5678 9012"
BANK_TOKEN = "the-token-of-the-bank"
CHAT_TOKEN = "thetokenofthechannel"
MAJORS = {"major 1": "/v1", "major 2": ""}
SCIM = "urn:ietf:params:scim:schemas:core:2.0"
WHOLE_LOG = "/audit/verify?fromSeq=0&toSeq=100000"
DOWN = [(503, {})] * 10_000


class Store:
    """Its attributes are what users hold across an upgrade: keys, secrets, ids, cookies and links."""

    def __init__(self, site, outside):
        self.site, self.url, self.outside = site, site.url, outside
        self.keys, self.runs, self.webhooks, self.repeatable, self.pages = {}, {}, {}, {}, {}

    def fill(self):
        self.site.program = release.program(minutes_ago=20)
        self._run_commands()
        self.site.start()
        self._fail_deliveries()
        self.site.stop()

        self.site.program = release.program(minutes_ago=5)
        self.site.start()
        self._set_up_people()
        self._set_up_sign_on()
        self._subscribe()
        self._finish_some_work()
        self._begin_some_work()
        for major in MAJORS:
            self._call_with_idempotency_keys(major)
        self._set_preferences()
        self._leave_jobs_pending()
        self._note_what_is_shown()
        self.site.stop()

        self.site.manage("verify_audit")
        self.readable = {name for name, _ in leaks(self.site, self.secrets())}
        self.backup = self.site.folder / "backup.zip"
        self.site.manage("backup", self.backup)

    def secrets(self):
        return {
            "sensitive input": IBAN,
            "sensitive item": "planted-three",
            "sensitive result": "planted-one planted-default",
            "sensitive default": "planted-default",
            "callback URL": "secret-path",
            "webhook URL": f"{self.outside.hooks.url}/2",
            "webhook URL in an idempotency record": f'"{self.outside.gone.url}"',
            "webhook secret": self.webhooks["major 2"]["secret"],
            "chat address": CHAT_TOKEN,
            "client secret": self.client_secret,
            "authenticator seed": self.seed,
            "session key": self.admin.session.cookies["sessionid"],
        }

    def _run_commands(self):
        (self.site.folder / "people.csv").write_text(PEOPLE)
        self.site.manage("import_people", self.site.folder / "people.csv")
        self.site.manage("createsuperuser", "--noinput", "--email", email("admin"))
        self.site.manage("load_workflows", Path(__file__).parent / "workflows")
        scopes = [f"--scope={scope}" for scope in SERVICE_SCOPES]
        self.service = Program(self.url, self.site.manage("create_key", "service:billing", *scopes))

    def _fail_deliveries(self):
        """Their next attempt comes too late for a third, which makes them dead letters."""
        self.outside.gone.replies = list(DOWN)
        hook = {"url": self.outside.gone.url, "events": ["run.cancelled"], "tags": ["lost"]}
        self.dead_letters = f"/webhooks/{in_path(self.service.post('/webhooks', hook)['webhookId'])}/dead-letters"
        lost = [self.service.start("approval", approval("Never heard of"), tags=["lost"]) for _ in range(2)]
        self.service.post("/runs:bulk-cancel", {"runIds": lost})
        eventually(lambda: {sent.json()["runId"] for sent in self.outside.gone.requests} == set(lost))

    def _id(self, kind, term):
        [found] = self.admin.session.get(f"{self.url}/admin/choices/{kind}/", params={"term": term}).json()["results"]
        return found["id"]

    def _secret(self):
        return self.admin.page.get_element_by_id("secret").text

    def _issue_key(self, owner, **fields):
        self.admin.open("/admin/identity/apikey/add/").submit(owner=self._id("accounts", owner), **fields)
        return Program(self.url, self._secret())

    def _act_on(self, job, action):
        self.admin.open(f"/admin/identity/person/{self._id('people', email(job))}/{action}/").submit(confirmed="yes")

    def _password_link(self, job):
        self._act_on(job, "password_link")
        return self._secret()

    def _set_up_people(self):
        self.admin = Browser(self.url).sign_in("admin")
        for job in ("clerk", "analyst", "treasurer", "requester", "leaver", "controller", "deputy"):
            self.keys[job] = self._issue_key(email(job))
        self.keys["auditor"] = self._issue_key(email("admin"), scopes=["audit:read"], days=30)
        self.keys["limited"] = self._issue_key("billing", workflows="purchase", label="Purchases only")
        self.keys["revoked"] = self._issue_key("billing", label="Mislaid")
        [page] = {*self.admin.open("/admin/identity/apikey/?q=Mislaid").page.xpath("//tbody//th//a/@href")}
        self.admin.open(page.partition("change/")[0] + "revoke/").submit(confirmed="yes")

        self.unused_link = self._password_link("newcomer")
        Browser(self.url).set_password(self._password_link("clerk"))
        self.clerk = Browser(self.url).sign_in("clerk")
        self.seed = self.clerk.open("/accounts/two-step/on/").submit(password=PASSWORD).page.findtext(".//code")
        self.clerk.submit(code=authenticator_code(self.seed))
        self.used_recovery_code, *self.recovery_codes = self.clerk.page.findtext(".//pre").split()
        assert Browser(self.url).sign_in("clerk").submit(code=self.used_recovery_code).is_signed_in()

        today = datetime.now(UTC).date()
        self.admin.open("/admin/identity/cover/add/").submit(
            absent=self._id("people", email("director")),
            deputy=self._id("people", email("deputy")),
            first_day=today,
            last_day=today + timedelta(days=7),
        )

    def _set_up_sign_on(self):
        issuer = self.outside.issuer
        ours = {"redirect_uris": [f"{self.url}/accounts/sso/corp/callback/"]}
        client = requests.post(f"{issuer}/oauth2/clients", json=ours, timeout=60).json()
        self.client_secret = client["client_secret"]
        self.admin.open("/admin/sso/provider/add/").submit(
            key="corp",
            label="Corp sign-on",
            protocol="oidc",
            issuer=issuer,
            client_id=client["client_id"],
            client_secret=client["client_secret"],
        )
        [provider] = self.admin.open("/admin/scim/connection/add/").page.xpath("//option[.='Corp sign-on']/@value")
        self.admin.submit(provider=provider, label="Corp directory")
        self.directory = Program(f"{self.url}/scim/v2", self._secret())
        user = {"schemas": [f"{SCIM}:User"], "userName": email("buyer"), "externalId": "id-buyer", "active": True}
        self.buyer = self.directory.post("/Users", user | {"displayName": "Buyer"})["id"]
        group = {"schemas": [f"{SCIM}:Group"], "displayName": "Deal Desk", "members": [{"value": self.buyer}]}
        self.directory.post("/Groups", group)
        requests.put(f"{issuer}/users/id-buyer", json={"email": email("buyer")}, timeout=60).raise_for_status()
        assert Browser(self.url).sign_in_through_provider("id-buyer").is_signed_in()

    def _subscribe(self):
        address = f"mmost://{self.outside.chat.host}/{CHAT_TOKEN}"
        self.admin.open("/admin/notices/chataddress/add/")
        self.admin.submit(new_address=address, group=self._id("groups", "deal-desk"))
        for major, prefix in MAJORS.items():
            hook = {"url": f"{self.outside.hooks.url}/{major[-1]}", "events": ["run.completed"], "tags": ["watched"]}
            self.webhooks[major] = self.service.post(f"{prefix}/webhooks", hook)

    def _finish_some_work(self):
        service, runs, keys = self.service, self.runs, self.keys
        amount = {"value": "940.10", "currency": "EUR"}
        runs["approved"] = service.ask("Chairs for the café", amount=amount, artifactData={"count": 4})
        keys["leaver"].vote(runs["approved"], feedback="Matches the order")
        self._act_on("leaver", "deactivate")
        runs["rejected"] = service.ask("A second boat")
        keys["analyst"].vote(runs["rejected"], "reject", feedback="One is enough")
        runs["withdrawn"] = service.ask("Asked in error")
        service.post(f"{path_of(runs['withdrawn'])}/cancel", {"reason": "Not needed"})
        runs["paid"] = service.start("pay", {"iban": IBAN})
        keys["clerk"].vote(runs["paid"])
        service.wait_for("completed", runs["paid"])

    def _begin_some_work(self):
        service, runs, clerk = self.service, self.runs, self.keys["clerk"]
        runs["open"] = service.ask("Open invoice", requestedBy=email("requester"), timeoutMs=86_400_000)
        runs["half-voted"] = service.ask("Half-voted invoice", requiredApprovals=2)
        self.clerk.approve(service.items(runs["half-voted"])[0])
        editable = {"actions": ["accept", "edit-accept"], "requiredApprovals": 2}
        runs["edited"] = service.ask("Edited order", artifactData={"count": 9}, **editable)
        self.keys["treasurer"].vote(runs["edited"])
        clerk.vote(runs["edited"], "edit-accept", editedArtifactData={"count": 7})
        runs["questioned"] = service.ask("Questioned order", actions=["accept", "ask"])
        clerk.vote(runs["questioned"], "ask", question="Why so many?")
        runs["clarification"] = service.start("supplier")
        runs["covered"] = service.ask("For the director", approversList=[email("director")])
        runs["for the buyer"] = service.ask("For the deal desk", approverGroupRefs=["group:deal-desk"])
        runs["snoozed"] = service.ask("Snoozed invoice")
        runs["unpaid"] = service.start("pay", {"iban": IBAN})
        runs["scoped"] = service.start("approval", approval("The only one"), scopeId="invoice-42")
        runs["paused"] = service.ask("Paused invoice")
        service.post(f"{path_of(runs['paused'])}:pause", {})

        self.attachment = service.call("POST", "/api/attachments?filename=invoice.pdf", data=PDF)["id"]
        self.unused_attachment = service.call("POST", "/api/attachments?filename=later.pdf", data=PDF[:99])["id"]
        runs["with a file"] = service.ask("Invoice with a file", attachments=[self.attachment])

        for name in ("between steps", "before the first step"):
            order = {"order": {"item": "Laptop"}}
            runs[name] = service.start("purchase", order, callbackUrl=f"{self.outside.callbacks.url}/secret-path")
        eventually(lambda: len(self.outside.callbacks.requests) == 2)  # none is sent for a gate that has closed
        clerk.vote(runs["between steps"], node="first")
        eventually(lambda: len(self.outside.callbacks.requests) == 3)

        runs["batch"] = service.start("approval-batch", {"items": [approval(f"Line {n}") for n in range(3)]})
        eventually(lambda: len(service.items(runs["batch"])) == 3)
        lines = {item["title"]: item["runId"] for item in service.items(runs["batch"])}
        clerk.vote(lines["Line 0"])
        clerk.vote(lines["Line 1"], "reject")

        runs["loop"] = service.start("draft")
        service.post(f"/interrupts/{service.token(runs['loop'], 'write')}", {"resumeValue": {"text": "No."}})
        clerk.vote(runs["loop"], "refine", refineFeedback={"scope": "whole", "text": "Be kinder"})
        self.token = service.token(runs["loop"], "write")

        slips, callback = ["planted-one", "planted-two", "planted-three"], f"{self.outside.callbacks.url}/secret-path"
        runs["payroll"] = service.start("payroll", {"slips": slips}, callbackUrl=callback)
        clerk.vote(service.items(runs["payroll"])[0]["runId"])

        runs["parent"] = service.start("contract")
        eventually(lambda: service.items(runs["parent"]))

    def _call_with_idempotency_keys(self, major):
        service, prefix = self.service, MAJORS[major]

        def call(name, path, body, *, by=service, method="POST", data=None):
            made = self.repeatable[major, name] = Repeatable(by, method, path, body, data)
            return made.first.json() if made.first.content else None

        def path_to(run_id):
            return prefix + path_of(run_id.rpartition("/")[2] if prefix else run_id)

        create = {"workflowId": "approval", "inputs": approval("Asked once")}
        run = path_to(call("create", f"{prefix}/runs", create)["runId"])
        call("pause", f"{run}:pause", {})
        call("resume", f"{run}:resume", {})
        call("vote", f"{run}/interrupts/gate", {"resumeValue": {"action": "accept"}}, by=self.keys["clerk"])
        call("fork", f"{run}:fork", {"mode": "replay"})
        call("cancel", f"{path_to(service.ask('Cancelled once'))}/cancel", {"reason": "Not needed"})
        call("bulk cancel", f"{prefix}/runs:bulk-cancel", {"runIds": [service.ask("Cancelled in bulk")]})
        token = service.token(service.start("draft"), "write")
        call("resolve by token", f"{prefix}/interrupts/{token}", {"resumeValue": {"text": "Yes."}})
        hook = {"url": self.outside.gone.url, "events": ["run.failed"], "tags": ["unused"]}
        call("register webhook", f"{prefix}/webhooks", hook)
        unwanted = service.post(f"{prefix}/webhooks", hook)["webhookId"]
        call("remove webhook", f"{prefix}/webhooks/{in_path(unwanted)}", None, method="DELETE")
        if not prefix:
            call("upload", "/api/attachments?filename=once.pdf", None, data=PDF[:50])
            asked = service.ask("Answered once", actions=["accept", "ask"])
            self.keys["clerk"].vote(asked, "ask", question="For whom?")
            call("answer", f"/api/approvals/{service.items(asked)[0]['id']}/answers", {"text": "For us."})

    def _set_preferences(self):
        self.clerk.open("/inbox/settings/").submit(time_zone="Asia/Tokyo")
        self.clerk.open("/inbox/")
        [item] = self.service.items(self.runs["snoozed"])
        form = {"pick": item["id"], "do": "24", "csrfmiddlewaretoken": self.clerk.session.cookies["csrftoken"]}
        assert "Snoozed 1 item" in self.clerk.session.post(f"{self.url}/inbox/selection/", form).text

    def _leave_jobs_pending(self):
        """Every outside system is down for the last minutes of the old version."""
        service, outside = self.service, self.outside
        eventually(lambda: outside.mail.mails and outside.chat.requests)
        outside.mail.stop()
        for receiver in outside.receivers:
            receiver.replies, receiver.requests = list(DOWN), []
        self.moving = moving = {
            "delayed": service.start("cooling-off"),
            "escalating": service.start("escalating"),
            "overdue": service.ask("Overdue invoice", timeoutMs=240_000),
            "unannounced": service.ask("Not yet in chat", approverGroupRefs=["group:deal-desk"]),
            "unmailed": service.ask("Not yet mailed", approversList=[email("director")]),
            "uncalled": service.start("draft", callbackUrl=outside.callbacks.url),
            "undelivered": service.start("approval", approval("Not yet delivered"), tags=["watched"]),
            "paying": service.start("pay", {"iban": IBAN}),
        }
        self.keys["clerk"].vote(moving["undelivered"])
        self.keys["clerk"].vote(moving["paying"])
        eventually(lambda: {sent.path for sent in outside.hooks.requests} == {"/1", "/2"})
        eventually(lambda: outside.chat.requests and outside.callbacks.requests and outside.bank.requests)
        self.payment_key = outside.bank.requests[0].headers["Idempotency-Key"]
        assert not service.items(moving["delayed"]) and service.items(moving["overdue"], "pending")
        assert "Renew the lease" not in self.keys["controller"].inbox()

    def _note_what_is_shown(self):
        service = self.service
        paths = [f"/workflows/{file.stem}" for file in (Path(__file__).parent / "workflows").iterdir()]
        paths += [self.dead_letters, f"{path_of(self.runs['edited'])}/artifacts/gate"]
        for run in map(path_of, self.runs.values()):
            paths += [run, f"/v1{run}", f"{run}/events/poll", f"{run}/effects", f"/api{run}/approvals"]
        asked = [(service, path) for path in paths] + [(self.directory, "/Users"), (self.directory, "/Groups")]

        # The second page of every list, by the cursor that came with its first.
        for path in ("/runs", self.dead_letters):
            for prefix in MAJORS.values():
                cursor = service.get(f"{prefix}{path}?limit=1")["nextCursor"]
                self._page_after(service, f"{prefix}{path}?limit=1&cursor={cursor}")
        for by, path in [
            (self.keys["analyst"], "/api/approvals?limit=5"),
            (service, f"/api{path_of(self.runs['batch'])}/approvals?limit=1"),
        ]:
            self._page_after(by, by.get(path)["next"])
        self.shown = {path: (by, by.get(path)) for by, path in asked}

        self.audit_log = self.admin.audit_log()
        self.checkpoints = self.keys["auditor"].get(WHOLE_LOG)["checkpoints"]
        self.discovery = requests.get(f"{self.url}/.well-known/openwop", headers={"OpenWOP-Version": "2"}).json()

    def _page_after(self, by, path):
        self.pages[path] = by, by.get(path)


def settings(outside):
    return {
        "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
        "EMAIL_URL": f"smtp://127.0.0.1:{outside.mail.port}",
        "INBOX_EGRESS_ALLOW": ",".join(receiver.host for receiver in [*outside.receivers, outside.gone]),
        "INBOX_SECRET_BANK_TOKEN": BANK_TOKEN,
        "INBOX_SECRET_BANK_URL": f"{outside.bank.url}/payments",
        "INBOX_SECRET_PAYROLL_URL": f"{outside.hooks.url}/payroll",
        "INBOX_SERVE_V1": "true",
    }
