"""What became of an approval, on its request's page."""
