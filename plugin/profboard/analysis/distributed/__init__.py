"""Compare the workers of one job. docs/views/distributed.md has the definitions."""
