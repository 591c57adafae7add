"""Data editing: filling, drawing and repairing a table's rows under the user's rules, in bulk."""
