"""What `make docs` generates from the code."""
