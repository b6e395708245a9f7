policy: agent-action
name: Agent action
description: An AI agent asks before it acts.
title: "{action}"
validForMs: 3600000
# No step is left out on the agent's own word: what it says of its action can only add people.
fields:
  action: {type: text, label: What it wants to do, editable: false}
  tool: {type: text, editable: false}
  arguments: {type: longText}
  reason: {type: longText, label: Why, editable: false}
  reversible: {type: yesNo, label: Can be undone}
steps:
  - {name: Operator, by: "group:engineering", within: 24 hours, late: reject}
  - {name: Second opinion, by: "group:security", when: {reversible: {is: false}}, within: 24 hours, late: reject}
