"""The workflow that carries a policy out. The steps that its submission leaves out are skipped."""

from itertools import groupby, pairwise

from openwop_host.engine.policy.model import AUTOMATIC, RESULT, SUBMISSION, Policy
from openwop_host.engine.values import Json

SUBMISSION_TYPE, STEP_TYPE, AUTOMATIC_TYPE, RESULT_TYPE = TYPE_IDS = tuple(
    f"vendor.openwop-inbox.policy.{name}" for name in ("submission", "step", "automatic", "result")
)
VALID_FOR_MS = 90 * 86_400_000
_VARIABLE_TYPES = {"number": "number", "money": "object", "yesNo": "boolean", "rows": "array"}


def definition(policy: Policy) -> Json:
    source, data = policy.source, {"artifactData": {"nodeId": SUBMISSION, "outputKey": "artifactData"}}
    stages: list[list[Json]] = [[{"id": SUBMISSION, "name": "Submission", "typeId": SUBMISSION_TYPE}]]
    if policy.auto_approve:
        stages.append([{"id": AUTOMATIC, "name": "Automatic approval", "typeId": AUTOMATIC_TYPE, "inputs": data}])
    for _, steps in groupby(policy.steps, lambda step: step.stage):
        stages.append([{"id": step.id, "name": step.name, "typeId": STEP_TYPE, "inputs": data} for step in steps])
    stages.append([{"id": RESULT, "name": "Approved", "typeId": RESULT_TYPE, "inputs": data}])
    # The edge from the submission lets a stage start when all of the one before it was skipped.
    edges = [
        {"sourceNodeId": before, "targetNodeId": node["id"], "triggerRule": "none_failed"}
        for earlier, stage in pairwise(stages)
        for node in stage
        for before in dict.fromkeys([SUBMISSION, *(each["id"] for each in earlier)])
    ]
    variables = [
        {"name": name, "type": _VARIABLE_TYPES.get(field.type, "string"), "required": not field.optional}
        | ({"description": field.help} if field.help else {})
        for name, field in policy.fields.items()
    ]
    own = {"startable": source.get("startable", True), "validForMs": source.get("validForMs", VALID_FOR_MS)}
    return {
        "id": policy.id,
        "name": policy.name,
        **{key: source[key] for key in ("version", "description", "startableBy", "owners") if key in source},
        "variables": variables,
        "nodes": [
            node | {"position": {"x": 240 * column, "y": 120 * row}}
            for column, stage in enumerate(stages)
            for row, node in enumerate(stage)
        ],
        "edges": edges,
        "metadata": {"customProperties": own | {"policy": source}},
    }
