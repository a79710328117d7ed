"""What changed between two selections, and which changes explain the step."""
