"""Agents in the seats of games: what one must be, how it is asked, and the arena where it plays."""
