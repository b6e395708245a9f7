# The demo's company. Each person's email is their key at example.com. It uses every template for a policy as it comes.
groups: {finance: Finance, engineering: Engineering, security: Security, legal: Legal}
roles: {controller: Financial controller, cfo: CFO, release-manager: Release manager}
people:
  controller: {name: Financial Controller, manager: cfo, groups: [finance], roles: [controller]}
  accountant: {name: Staff Accountant, manager: controller, groups: [finance]}
  treasurer: {name: Treasurer, manager: cfo, groups: [finance]}
  eng-lead: {name: Engineering Lead, manager: cfo, groups: [engineering, security], roles: [release-manager]}
  developer: {name: Backend Developer, manager: eng-lead, groups: [engineering]}
  operator: {name: Site Reliability Engineer, manager: eng-lead, groups: [engineering, security]}
  cfo: {name: Chief Financial Officer, roles: [cfo]}
  counsel: {name: General Counsel, groups: [legal]}
  auditor: {name: Internal Auditor, roles: [auditor]}
  admin: {name: Administrator, roles: [admin]}
tables:
  cost-centres:
    - [code, name, owner]
    - [ENG-100, Product engineering, eng-lead@example.com]
    - [OPS-200, Hosting and operations, treasurer@example.com]
    - [FIN-300, Finance and administration, treasurer@example.com]
  systems:
    - [code, name, owner]
    - [billing-db, Billing database, controller@example.com]
    - [cloud, Cloud console, operator@example.com]
# Under the policies. Each is asked `by` a person, or else by the service, and `approved` by some of its approvers.
requests:
  - policy: invoice
    inputs:
      requestedBy: developer@example.com
      supplier: Example Cloud Ltd
      number: INV-20418
      total: {value: "18420.50", currency: EUR}
      costCentre: OPS-200
    scan:
      Purchase order: PO-7731
      Terms: Net 30
      Lines:
        - {Item: Compute, Quantity: 42, Total: 11760.25}
        - {Item: Managed database, Quantity: 3, Total: 4890.25}
        - {Item: Storage and transfer, Quantity: 1, Total: 1770}
    approved: {eng-lead: The new read replica explains the rise., treasurer: Matches the purchase order.}
  - policy: invoice
    inputs:
      requestedBy: operator@example.com
      supplier: Example Data Centres
      number: DC-5512
      total: {value: "148000.00", currency: EUR}
      costCentre: OPS-200
    approved: {eng-lead: "", treasurer: Budgeted for this year., controller: ""}
  - policy: invoice
    inputs:
      requestedBy: eng-lead@example.com
      supplier: Example Software
      number: S-0931
      total: {value: "5400.00", currency: EUR}
      costCentre: ENG-100
  - policy: expense
    by: accountant
    inputs:
      purpose: Year-end closing course
      lines:
        - {date: "2026-11-16", category: Travel, amount: {value: "214.25", currency: EUR}}
        - {date: "2026-11-17", category: Lodging, amount: {value: "522.50", currency: EUR}}
        - {date: "2026-11-17", category: Meals, amount: {value: "48.00", currency: EUR}}
      total: {value: "784.75", currency: EUR}
    asked: {controller: "Was the hotel for two nights or three?"}
  - policy: expense
    by: developer
    inputs:
      purpose: A network cable
      lines: [{date: "2026-11-20", category: Equipment, amount: {value: "12.90", currency: EUR}}]
      total: {value: "12.90", currency: EUR}
  - policy: access-request
    by: developer
    inputs: {system: billing-db, level: Read, reason: Needed to trace the duplicate charges.}
    approved: {eng-lead: ""}
  - policy: production-change
    inputs:
      requestedBy: developer@example.com
      service: billing-api 4.12.0
      summary: Retry failed card captures once
      risk: Medium
      touchesData: false
      rollback: Redeploy 4.11.3. There is no schema change.
  - policy: agent-action
    inputs:
      action: Delete 214 unused snapshots
      tool: cloud.delete_snapshots
      arguments: '{"olderThanDays": 180, "keepNewestOfEachVolume": true}'
      reason: None has been restored in 180 days, and together they take 9.4 TB.
      reversible: false
# Through the built-in `approval`, where the caller names the approvers. `hours` is the deadline.
approvals:
  - title: Release this month's payroll
    description: The bank needs the file a day before pay day.
    amount: {value: "412880.00", currency: EUR}
    approverRoleRefs: [role:controller]
    requestedBy: accountant@example.com
    hours: 20
    artifactData:
      Departments:
        - {Department: Engineering, People: 38, Gross: 281400}
        - {Department: Finance, People: 7, Gross: 46980}
        - {Department: Sales, People: 14, Gross: 84500}
  - title: Refund a duplicate charge on order 88213
    description: The support agent found two captures for one order, four seconds apart.
    amount: {value: "1249.00", currency: USD}
    approverGroupRefs: [group:finance]
    hours: 54
    artifactData: {Order: "88213", Charges: [ch_5012, ch_5013], Refund to: Original card}
  - title: Change the bank details of a supplier
    description: The request came by email. Call the supplier on the number that we hold before you approve.
    approverGroupRefs: [group:finance]
    requiredApprovals: 2
    requestedBy: accountant@example.com
    hours: 80
    artifactData:
      Supplier: Example Office Supplies
      Before: {Bank: Example Bank, Account ending: "1187"}
      After: {Bank: Example Savings, Account ending: "9034"}
  - title: Renew the monitoring contract for a year
    amount: {value: "36000.00", currency: USD}
    approversList: [user:controller@example.com]
    audience: {groups: [group:engineering]}
    requestedBy: eng-lead@example.com
    hours: 250
    artifactData: {Seats: 40, Last year: 33600, Notice period: 60 days}
  - title: Write off receivables older than a year
    amount: {value: "7315.20", currency: GBP}
    approverRoleRefs: [role:controller]
    requestedBy: accountant@example.com
    artifactData: {Invoices: [INV-17702, INV-17955], Reason: Both customers have been dissolved.}
  - title: Buy four laptops for new starters
    amount: {value: "9196.00", currency: USD}
    approverGroupRefs: [group:finance]
    requestedBy: eng-lead@example.com
    artifactData: {Quantity: 4, Unit price: 2299, Cost centre: ENG-100}
  - title: Move the invoices table to the new cluster
    approverGroupRefs: [group:engineering]
    requiredApprovals: 2
    artifactData: {Rows: 48200311, Expected pause: About 40 seconds, Rehearsed on staging: true}
  - title: Send a payment reminder to Example Retail
    description: The collections agent drafted this. Edit it if the tone or the terms are wrong.
    approverGroupRefs: [group:finance]
    actions: [accept, edit-accept, refine, reject, ask]
    hours: 30
    artifactData:
      To: payables@example.com
      Subject: Invoice INV-19980 is 14 days overdue
      Text: "Hello,\n\nWe have not yet received payment for INV-19980. Please pay within seven days.\n\nAccounts receivable"
      Late fee: {Charge it: false, Percent: 1.5}
  - title: Raise the credit limit of Example Wholesale
    approverGroupRefs: [group:finance]
    actions: [accept, edit-accept, reject, ask]
    requiredApprovals: 2
    hours: 70
    approved: {accountant: They have paid on time for two years.}
    edited: {treasurer: {New limit: 60000, Review after: 6 months}}
    artifactData: {Current limit: 40000, New limit: 80000, Review after: 12 months}
workflows:
  - id: book-a-charge
    name: Book a charge
    nodes:
      - id: gate
        typeId: core.clarificationGate
        config:
          title: How should a card charge of 480 USD be booked?
          description: The bookkeeping agent found no order for a charge from Example Software.
          approverGroupRefs: [group:finance]
          questions:
            - {id: centre, question: "Which cost centre pays?", schema: {enum: [Engineering, Finance, Sales]}}
            - {id: months, question: "Over how many months?", schema: {type: integer, minimum: 1, maximum: 36}}
            - {id: recurring, question: "Will it recur?", schema: {type: boolean}}
            - {id: purpose, question: "What was it for?"}
  - id: urgent-order
    name: Urgent order
    nodes:
      - id: gate
        typeId: core.approvalGate
        config:
          title: Order replacement disks today
          approverGroupRefs: [group:finance]
          requiredApprovals: 2
          overrideRoleRefs: [role:controller]
          actions: [accept, edit-accept, reject]
          editableFields: [Lines]
          artifactData:
            Supplier: Example Hardware
            Lines: [{Item: 8 TB disk, Quantity: 6, Price: 189.9}, {Item: Courier, Quantity: 1, Price: 45}]
runs:
  - workflowId: book-a-charge
  - workflowId: urgent-order
  - workflowId: approval-batch
    inputs:
      title: This week's expense claims
      items:
        - title: Taxi to the data centre
          amount: {value: "64.20", currency: EUR}
          approverGroupRefs: [group:finance]
          requestedBy: eng-lead@example.com
        - title: Team lunch with a candidate
          amount: {value: "148.00", currency: EUR}
          approverGroupRefs: [group:finance]
          requestedBy: eng-lead@example.com
        - title: Two technical books
          amount: {value: "92.50", currency: USD}
          approverGroupRefs: [group:finance]
          requestedBy: developer@example.com
        - title: Replacement keyboard
          amount: {value: "119.00", currency: USD}
          approverGroupRefs: [group:finance]
          requestedBy: developer@example.com
