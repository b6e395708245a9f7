"""A program with a key and a person with a browser, both over plain HTTP."""

import base64
import json
import secrets
import time
from dataclasses import dataclass

import requests
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from lxml import html

from tests.live import eventually

PASSWORD = "correct horse battery"


def email(job):
    return f"{job}@example.com"


def in_path(wire_id):
    return wire_id.replace("/", "~2F")


def path_of(run_id):
    return f"/runs/{in_path(run_id)}"


def authenticator_code(seed, *, steps_ahead=0):
    app = TOTP(base64.b32decode(seed), 6, SHA1(), 30)
    return app.generate(time.time() + 30 * steps_ahead).decode()


class Program:
    def __init__(self, url, key):
        self.url, self.key = url, key

    def send(self, method, path, body=None, *, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.key}"} | (headers or {})
        url = self.url + path.removeprefix(self.url)
        return requests.request(method, url, json=body, headers=headers, timeout=60, **options)

    def call(self, *args, **options):
        reply = self.send(*args, **options)
        assert reply.ok, f"{reply.request.method} {reply.url}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body):
        return self.call("POST", path, body)

    def start(self, workflow_id, inputs=None, **members):
        return self.post("/runs", {"workflowId": workflow_id, "inputs": inputs or {}, **members})["runId"]

    def ask(self, title, **inputs):
        return self.start("approval", approval(title, **inputs))

    def run(self, run_id):
        return self.get(path_of(run_id))

    def wait_for(self, status, run_id):
        eventually(lambda: self.run(run_id)["status"] == status, 60)
        return self.run(run_id)

    def items(self, run_id, status=None):
        found = self.get(f"/api{path_of(run_id)}/approvals")["results"]
        return [item for item in found if status in (None, item["status"])]

    def inbox(self):
        return [item["title"] for item in self.get("/api/approvals?limit=100")["results"]]

    def vote(self, run_id, action="accept", *, node="gate", **members):
        """Returns the run's status afterwards."""
        body = {"resumeValue": {"action": action, **members}}
        return self.post(f"{path_of(run_id)}/interrupts/{node}", body)["status"]

    def token(self, run_id, node):
        return self.post(f"/api{path_of(run_id)}/interrupts/{node}/token", {"expiresInMs": 86_400_000})["token"]


def approval(title, **inputs):
    addressed = any(name.startswith("approver") for name in inputs)
    return {"title": title} | ({} if addressed else {"approverGroupRefs": ["group:finance"]}) | inputs


@dataclass
class Repeatable:
    """A call with an Idempotency-Key, and its first answer."""

    program: Program
    method: str
    path: str
    body: dict | None
    data: bytes | None = None

    def __post_init__(self):
        self.key = secrets.token_hex(16)
        self.first = self.send()
        assert self.first.ok, f"{self.path}: {self.first.text}"

    def send(self):
        headers = {"Idempotency-Key": self.key}
        return self.program.send(self.method, self.path, self.body, data=self.data, headers=headers)


class Browser:
    """`page` is the last one that it was shown."""

    def __init__(self, url):
        self.url, self.session = url, requests.Session()

    def _show(self, reply):
        assert reply.ok, f"{reply.url}: {reply.status_code} {reply.text[-3000:]}"
        self.location, self.page = reply.url, html.fromstring(reply.text, base_url=reply.url)
        self.page.make_links_absolute()
        return self

    @property
    def text(self):
        return " ".join(self.page.text_content().split())

    def open(self, path):
        return self._show(self.session.get(path if "://" in path else self.url + path, timeout=60))

    def submit(self, **fields):
        """Sends the form that has the first of these fields, with whatever else it holds."""
        forms = self.page.xpath("//form[.//*[@name=$name]]", name=next(iter(fields)))
        assert forms, f"{self.location} has no form for {fields}: {self.text}"
        sent = dict(forms[0].form_values()) | fields
        self._show(self.session.post(forms[0].action or self.location, sent, timeout=60))
        assert not self.page.find_class("errorlist") + self.page.find_class("errornote"), self.text
        return self

    def sign_in(self, job):
        return self.open("/accounts/login/").submit(login=email(job), password=PASSWORD)

    def sign_in_through_provider(self, subject):
        self.open("/accounts/sso/corp/")
        return self._show(self.session.post(self.location, {"sub": subject}, timeout=60))

    def set_password(self, link):
        return self.open(link).submit(password1=PASSWORD, password2=PASSWORD)

    def approve(self, item):
        return self.open(f"/inbox/{item['id']}/").submit(version=item["version"], action="accept")

    def is_signed_in(self):
        return self.open("/inbox/").location == f"{self.url}/inbox/"

    def audit_log(self):
        lines = self.session.get(f"{self.url}/inbox/audit/export.jsonl", timeout=60).content.splitlines()
        return [json.loads(line) for line in lines]
