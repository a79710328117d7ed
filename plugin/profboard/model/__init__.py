"""The format-neutral `Profile`, and arithmetic on its columns."""
