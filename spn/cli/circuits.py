"""`spn sum`."""
