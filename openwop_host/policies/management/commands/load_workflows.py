from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from identity.management.base import MigratingCommand
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Refusal
from openwop_host.engine.parsing import parse_json, parse_yaml
from openwop_host.engine.workflow import Workflow
from openwop_host.policies import loading
from openwop_host.runs import catalogue

SUFFIXES = (".json", ".yaml", ".yml")


class Command(MigratingCommand):
    help = "Validate and store workflows and policies. If any is at fault, none is stored."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a JSON or YAML file, or a folder")
        parser.add_argument("--fixtures", action="store_true", help="load as OpenWOP's own test workflows")

    def handle(self, *, paths: list[Path], fixtures: bool, **options: Any) -> None:
        workflows: dict[str, Workflow] = {}
        problems = []
        for file in dict.fromkeys(file for path in paths for file in _files(path)):
            parse = parse_json if file.suffix.lower() == ".json" else parse_yaml
            try:
                workflow = compile_workflow(parse(file.read_bytes()), fixture=fixtures)
            except Refusal as refusal:
                problems += [f"{file}: {fault.problem if fault.field == 'body' else fault}" for fault in refusal.faults]
            except OSError as error:
                problems.append(f"{file}: {error.strerror}")
            else:
                if workflows.setdefault(workflow.id, workflow) is not workflow:
                    problems.append(f"{file}: id: another of these files also defines {workflow.id}")
        if problems:
            raise CommandError("\n".join(["Nothing was loaded.", *problems]))
        try:
            changes = catalogue.store(list(workflows.values()), actor_id=None)
        except Refusal as refusal:
            raise CommandError(f"Nothing was loaded.\n{refusal.message}") from refusal
        for workflow_id, change in zip(workflows, changes, strict=True):
            self.stdout.write(f"{workflow_id}: {change}")
            for fault in loading.warnings(workflows[workflow_id]):
                self.stderr.write(f"{workflow_id}: warning: {fault}", self.style.WARNING)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.iterdir() if file.suffix.lower() in SUFFIXES)
    if not found:
        raise CommandError(f"{path} holds no .json, .yaml or .yml file.")
    return found
