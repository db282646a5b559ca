# The shipped agents. Scripted players take some seats, but never `counter`.
extends: selfplay.yaml
opponents: [basic, greedy, random]
selfplay:
  opponent_share: 0.3
steps: 2e7
network:
  width: 64
  layers: 2
ppo:
  games: 1024
  learning_rate: 0.003
