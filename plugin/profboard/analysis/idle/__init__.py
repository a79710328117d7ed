"""Why the device waits."""
