"""What the suites share: inputs, measured processes, a server, the other tools and the table."""
