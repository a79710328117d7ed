"""Scripts that are measured as processes of their own. They import nothing from the harness."""
