"""Many games at once, with agents in some of the seats."""
