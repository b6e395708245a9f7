policy: expense
name: Expense claim
description: Get back what you paid for work.
title: "Expenses of {requester}: {purpose}"
startableBy: [everyone]
fields:
  purpose: {type: text, help: "The trip or occasion."}
  lines:
    type: rows
    label: Expenses
    max: 20
    fields:
      date: {type: date}
      category: {type: choice, options: [Travel, Lodging, Meals, Equipment, Other]}
      amount: {type: money, currency: EUR}
      receipt: {type: file, optional: true}
  total: {type: money, currency: EUR, sumOf: lines.amount}
autoApprove: {total: {under: 25}}
steps:
  - {name: Manager, by: manager, within: 3 working days}
  - {name: Finance, by: "group:finance", when: {total: {over: 500}}, within: 5 working days}
otherwise: "group:finance"
