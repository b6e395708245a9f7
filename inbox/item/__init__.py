"""The page of one item: what it shows, what it allows, and what its forms send."""
