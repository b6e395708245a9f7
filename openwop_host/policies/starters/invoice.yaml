policy: invoice
name: Supplier invoice
description: Have a supplier's invoice approved for payment.
title: "Invoice {number} from {supplier}"
startableBy: [everyone]
fields:
  supplier: {type: text}
  number: {type: text, label: Invoice number}
  total: {type: money, currency: EUR}
  costCentre: {type: choice, table: cost-centres}
  due: {type: date, label: Due date, optional: true}
  scan: {type: file, label: Copy of the invoice, optional: true}
unique: [supplier, number]
steps:
  - {name: Manager, by: manager, within: 3 working days}
  - {name: Budget, by: {field: costCentre, column: owner}, within: 3 working days}
  - {name: Controller, by: "role:controller", when: {total: {over: 10000}}, within: 2 working days}
  - name: Board
    when: {total: {over: 100000}}
    all:
      - {name: CFO, by: "role:cfo"}
      - {name: Legal, by: "group:legal"}
otherwise: "group:finance"
