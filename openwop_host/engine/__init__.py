"""Definitions, graph rules and the event fold, in plain Python: no Django, no clock, no I/O."""
