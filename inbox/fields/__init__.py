"""Form fields that several pages share.

A page loads `{{ form.media }}` in its head, and draws a field with `{% include "fields/field.html" %}`.
"""
