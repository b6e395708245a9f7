"""Stated limits. Input past one of them is refused; docs/api.md lists them."""

JSON_DEPTH = 64
JSON_VALUES = 1_000_000
YAML_BYTES = 2**20
RESULT_SIZE = 32 * 2**20  # of an expression: characters of text
YAML_VALUES = 100_000  # counted with aliases expanded
NODES = 500
EDGES = 2_000
REFS = 100  # in each list of a gate
NODE_EXECUTIONS = 1_000
LOOP_ITERATIONS = 100
CHILDREN = 10_000  # of one dispatch
DESCENDANTS = 1_000_000
DEPTH = 16
HISTORY_ENTRY_BYTES = 65_536
DURATION_MS = 10 * 365 * 86_400_000
VALIDITY_MS = 366 * 86_400_000  # of a receipt
TEXT = 10_000  # a comment, reason or question

# A run's budget: see `budget`. A move is all that one request, vote or timer sets off, until the run must wait.
WORK = 1_000_000  # steps, in one move
PRECHECK_WORK = 30 * WORK  # for all the items of a batch, before any lock is taken
MOVE_BYTES = 40 * 2**20
RUN_BYTES = 128 * 2**20
BYTES_PER_CHILD = 16 * 1024  # added to both, for what the children report
LIGHT_RUN_BYTES, LIGHT_RUN_WORK = 32 * 1024, 2_000
