"""Pure functions from profiles to typed results. They do no I/O and know no file format."""
