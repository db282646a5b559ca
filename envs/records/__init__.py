"""Episodes as lines of JSON."""
