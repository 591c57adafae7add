"""The private machinery beneath `Manager` and `Diagram`. Here a node is an index into a table."""
