# Small enough to solve exactly: see examples/solve_with_cfr.py.
extends: linger4-selfplay.yaml
rules:
  players: 2
  ranks: 2
  hand_size: 3
steps: 2e6
