"""A game as text, a picture, an animation or a page."""
