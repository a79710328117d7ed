"""Reads the Chrome-trace JSON that several formats are written in, piece by piece."""
