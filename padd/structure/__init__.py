"""Reading a diagram's nodes, and making a diagram from a list of them."""
