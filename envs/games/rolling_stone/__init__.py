"""Rolling Stone."""
