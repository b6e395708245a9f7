"""Asking under a policy: its form, who would be asked, and a batch from a spreadsheet.

A page puts `{{ form.media }}` in its head, and includes `policy_forms/fields.html` in its `<form>`.
"""
