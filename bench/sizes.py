"""How much the store grows for each plain approval, by table and index, with a small group and a large one."""

import json
from collections import Counter

from bench import host, round_trips
from bench.inbox import in_server

GROUPS, APPROVALS = (5, 20_000), 1_000
SHOWN_BYTES = 40


def by_table(server: host.Host) -> Counter[str]:
    return Counter(json.loads(in_server(server, "print_sizes")))


def total(server: host.Host) -> int:
    return by_table(server).total()


async def report(database: str) -> None:
    for people in GROUPS:
        with host.ours(database) as server:
            in_server(server, "enlarge_group", "bench", people - host.APPROVERS)
            await round_trips.measure(server, 1, 50)  # what is stored only once, such as who was eligible
            before = by_table(server)
            await round_trips.measure(server, 1, APPROVALS)
            grown = by_table(server) - before
        print(f"Stored for a plain approval, in a group of {people:,}: {grown.total() / APPROVALS:.0f} bytes")
        for name, size in grown.most_common():
            if size >= SHOWN_BYTES * APPROVALS:
                print(f"  {size / APPROVALS:6.0f} {name}")
