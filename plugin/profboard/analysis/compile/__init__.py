"""What torch.compile captured and missed, what compiling cost, and the source of compiled work."""
