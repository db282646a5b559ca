"""Pictures of a game: frames, animations and the replay page."""
