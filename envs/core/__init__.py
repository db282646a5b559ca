"""Games, what a seat knows of them, and the arrays behind both."""
