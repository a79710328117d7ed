"""Which Python code is responsible."""
