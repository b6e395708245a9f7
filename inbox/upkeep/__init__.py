"""An admin's daily work, apart from its pages: stuck steps, successors, failed calls and the rotation of keys."""
