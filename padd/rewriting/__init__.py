"""The same diagram with other leaves, other names or another order."""
