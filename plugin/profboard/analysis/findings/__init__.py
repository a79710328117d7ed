"""What to fix first. docs/views/findings.md has each rule's threshold and its reason."""
