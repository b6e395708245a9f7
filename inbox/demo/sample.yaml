# The demo's department. Each person's email is their key at example.com. An approval's `hours` is its deadline.
groups: {finance: Finance, engineering: Engineering, security: Security}
roles: {controller: Financial controller, release-manager: Release manager}
people:
  controller: {name: Financial Controller, groups: [finance], roles: [controller]}
  accountant: {name: Staff Accountant, groups: [finance]}
  treasurer: {name: Treasurer, groups: [finance]}
  eng-lead: {name: Engineering Lead, groups: [engineering, security], roles: [release-manager]}
  developer: {name: Backend Developer, groups: [engineering]}
  auditor: {name: Internal Auditor, roles: [auditor]}
  admin: {name: Administrator, roles: [admin]}
approvals:
  - title: Pay invoice INV-20418 for cloud hosting
    description: |
      Last month's hosting bill. It is **6% above** the month before:

      - a new read replica for `billing`
      - more traffic after the launch

      Both are in the [capacity plan](https://example.com/capacity-plan).
    invoice: INV-20418
    amount: {value: "18420.50", currency: USD}
    approverGroupRefs: [group:finance]
    requiredApprovals: 2
    requestedBy: eng-lead@example.com
    hours: 6
    approved: {treasurer: Matches the purchase order.}
    artifactData:
      Supplier: Example Cloud Ltd
      Purchase order: PO-7731
      Terms: Net 30
      Lines:
        - {Item: Compute, Quantity: 42, Total: 11760.25}
        - {Item: Managed database, Quantity: 3, Total: 4890.25}
        - {Item: Storage and transfer, Quantity: 1, Total: 1770}
      Pay to: {Bank: Example Bank, Account ending: "0042", Changed recently: false}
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
  - title: Reimburse conference travel
    amount: {value: "1386.75", currency: EUR}
    approverGroupRefs: [group:finance]
    requestedBy: developer@example.com
    hours: 126
    actions: [accept, reject, refine, ask]
    asked: {accountant: "Was the hotel for two nights or three?"}
    artifactData:
      Expenses:
        - {Item: Train, Total: 214.25, Receipt: true}
        - {Item: Hotel, Total: 522.5, Receipt: true}
        - {Item: Ticket, Total: 650, Receipt: true}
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
  - title: Deploy billing-api 4.12.0 to production
    approverRoleRefs: [role:release-manager]
    requestedBy: developer@example.com
    hours: 4
    artifactData:
      Changes: [Retry failed card captures once, Round tax for each line]
      Rollback: Redeploy 4.11.3. There is no schema change.
  - title: Give read access to the production database for a day
    description: Needed to trace the duplicate charges.
    approverGroupRefs: [group:security]
    requestedBy: developer@example.com
    hours: 12
    artifactData: {Database: billing, Access: Read only, Hours: 24}
  - title: Let the clean-up agent delete 214 unused snapshots
    description: None has been restored in 180 days. Deleting them cannot be undone.
    approverGroupRefs: [group:engineering]
    hours: 60
    artifactData: {Snapshots: 214, Size in TB: 9.4, Keeps: The newest of each volume}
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
  - id: purchase
    name: Purchase
    description: Finance checks the budget, and then the controller signs.
    startableBy: [everyone]
    variables:
      - {name: title, type: string, required: true, description: "What you want to buy."}
      - {name: reason, type: string, required: true}
      - {name: amount, type: object, required: true}
      - {name: quotes, type: array, description: "The supplier's quote, if you have one."}
    nodes:
      - id: budget
        name: Budget check
        typeId: core.approvalGate
        config: {approverGroupRefs: [group:finance], actions: [accept, reject, ask]}
        inputs: &purchase
          title: variables.title
          description: variables.reason
          amount: variables.amount
          attachments: {variableName: quotes, optional: true}
      - id: sign-off
        name: Controller's sign-off
        typeId: core.approvalGate
        config: {approverRoleRefs: [role:controller]}
        inputs: *purchase
    edges: [{sourceNodeId: budget, targetNodeId: sign-off}]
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
  - workflowId: purchase
    inputs:
      title: Buy a load-testing licence
      reason: |
        We need to rehearse the year-end peak **before** the freeze.

        | Option | Price | Virtual users |
        | --- | --- | --- |
        | Team (our choice) | 5,400 | 10,000 |
        | Enterprise | 14,900 | 100,000 |
      amount: {value: "5400.00", currency: USD}
      requestedBy: eng-lead@example.com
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
