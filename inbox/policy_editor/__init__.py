"""The admin's editor for policies. It works on a policy's own document, one part at a time, and leaves the rest be."""
