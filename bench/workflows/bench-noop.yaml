id: bench-noop
variables: [{name: number, type: number}]
nodes: [{id: noop, typeId: core.noop}]
