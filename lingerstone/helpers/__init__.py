"""General helpers, which know nothing of the games."""
