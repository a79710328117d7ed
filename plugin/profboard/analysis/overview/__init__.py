"""Where a step's time goes: on the device, on the host, by phase and by type of event."""
