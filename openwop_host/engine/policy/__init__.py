"""Policies: a kind of request with its form and its approvers. Plain Python, like the rest of the engine."""
