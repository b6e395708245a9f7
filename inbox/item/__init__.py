"""The page of one item: what it shows, what it offers, and what its forms send."""
