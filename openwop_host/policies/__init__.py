"""Policies at work: what they look up, their tables, and the driver's side of their nodes. See `engine.policy`."""
