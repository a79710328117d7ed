"""The timeline: its index, its tracks, and what a window of it shows."""
