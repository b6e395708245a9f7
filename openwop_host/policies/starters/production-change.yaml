policy: production-change
name: Production change
description: Have a deployment or another change to production approved.
title: "{service}: {summary}"
startableBy: [everyone]
validForMs: 86400000
fields:
  service: {type: text, editable: false}
  summary: {type: text, label: What changes, editable: false}
  risk: {type: choice, options: [Low, Medium, High]}
  touchesData: {type: yesNo, label: Changes stored data}
  rollback: {type: longText, label: How to undo it}
steps:
  - {name: Peer review, by: "group:engineering", within: 4 hours, late: {add: "role:release-manager"}}
  - name: Release
    when:
      any:
        - {risk: {isNot: Low}}
        - {touchesData: {is: true}}
    all:
      - {name: Release manager, by: "role:release-manager"}
      - {name: Security, by: "group:security", when: {risk: {is: High}}}
