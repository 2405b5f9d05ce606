"""Two or more classes."""
