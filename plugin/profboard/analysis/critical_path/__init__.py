"""The chain of host events, launches and device work that sets the length of a step."""
