"""Deleting the content of old requests, holding some back from that, and erasing a leaver's name."""
