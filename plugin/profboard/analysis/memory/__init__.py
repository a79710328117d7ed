"""What fills the memory of each device and of the host."""
