"""Each game's own facts, and what chooses between them."""
