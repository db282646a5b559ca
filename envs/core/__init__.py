"""Games and views as Python objects, and what an agent must be."""
