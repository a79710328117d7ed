"""Host and device time by operator, counted as PyTorch's `key_averages()` counts it."""
