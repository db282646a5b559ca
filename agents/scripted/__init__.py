"""Players that follow rules of thumb. Each reads only what the seat to move may know."""
