"""The styles of play that the suite measures against, and that its agents are built on."""
