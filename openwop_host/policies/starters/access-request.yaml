policy: access-request
name: Access request
description: Ask for access to a system.
title: "{level} access to {system} for {requester}"
startableBy: [everyone]
fields:
  system: {type: choice, table: systems}
  level: {type: choice, options: [Read, Write, Admin]}
  until: {type: date, label: Needed until, optional: true, help: "Leave it empty if you need it for good."}
  reason: {type: longText, editable: false}
steps:
  - {name: Manager, by: manager, within: 2 working days}
  - {name: System owner, by: {field: system, column: owner}, within: 2 working days}
  - name: Security
    by: "group:security"
    when:
      any:
        - {level: {is: Admin}}
        - {level: {is: Write}, until: {empty: true}}
otherwise: "group:security"
samePerson: countOnce
