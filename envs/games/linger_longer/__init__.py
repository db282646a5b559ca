"""Linger Longer."""
