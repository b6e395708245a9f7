"""A keep-alive HTTP client that is light enough to share two cores with the server."""

import asyncio
import json
from typing import Any

import httptools

from bench.host import Host


class Client(asyncio.Protocol):
    def __init__(self, host: Host) -> None:
        self.host = host
        self._parser = httptools.HttpResponseParser(self)

    @classmethod
    async def connect(cls, host: Host) -> "Client":
        return (await asyncio.get_running_loop().create_connection(lambda: cls(host), "127.0.0.1", host.port))[1]

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._status.set_result(self._parser.get_status_code())

    async def send(self, path: str, body: Any = None, *headers: str) -> tuple[int, bytes]:
        content = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode()
        lines = [f"{'GET' if body is None else 'POST'} {path} HTTP/1.1", "Host: 127.0.0.1", *headers]
        lines += ["Content-Type: application/json", f"Content-Length: {len(content)}", "", ""]
        self._chunks: list[bytes] = []
        self._status: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self.transport.write("\r\n".join(lines).encode() + content)
        async with asyncio.timeout(120):
            return await self._status, b"".join(self._chunks)

    async def call(self, path: str, body: Any = None, *, approver: bool = False) -> Any:
        key = self.host.approver_key if approver else self.host.client_key
        status, content = await self.send(path, body, f"Authorization: Bearer {key}")
        if status >= 300:
            raise RuntimeError(f"{path} answered {status}: {content[:500]!r}")
        return json.loads(content)

    async def create(self, workflow_id: str = "bench-approval", **inputs: Any) -> str:
        """Returns the new run's path."""
        created = await self.call("/runs", {"workflowId": workflow_id} | ({"inputs": inputs} if inputs else {}))
        return run_path(created["runId"])

    async def accept(self, run: str) -> None:
        await self.call(f"{run}/interrupts/gate", {"resumeValue": {"action": "accept"}}, approver=True)


def run_path(run_id: str) -> str:
    return "/runs/" + run_id.replace("/", "~2F")
