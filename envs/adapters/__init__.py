"""The games in other libraries' terms."""
