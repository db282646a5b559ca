"""The compiled parts of the agents. Each reads only what the seat to move may know."""
