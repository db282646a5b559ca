"""Many games at once, stepped by one compiled loop."""
