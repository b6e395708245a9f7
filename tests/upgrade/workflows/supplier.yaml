id: supplier
nodes:
  - id: gate
    typeId: core.clarificationGate
    config:
      title: Choose a supplier
      approverGroupRefs: [group:finance]
      questions: [{id: which, question: "Which supplier?"}]
