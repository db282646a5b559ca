# Made from rolling4-selfplay
version: 1
game: rolling_stone
rules:
  preset: classic
  dealer: last
  deals: 2
  target: null
  players: 4
  hand_size: 8
  scoring: win
  max_plays: 16
  at_limit: void
algorithm: selfplay
opponents:
- strangers
init: null
loss: null
steps: 128
seed: 0
device: auto
threads: 1
workers: 1
keep_snapshots: false
network:
  width: 48
  layers: 1
  temperature: 0.5
  class: networks:Remembers
  arguments: {}
  history: 0
ppo:
  games: 2
  rollout: 16
  minibatch: 16
  sequence: 4
  epochs: 1
  learning_rate: 0.004
  gamma: 0.98
  gae_lambda: 0.8
  clip: 0.2
  entropy: 0.05
  value_weight: 0.5
  max_gradient: 0.5
selfplay:
  critic: own_hand
  opponent_share: 0.5
  draw: seat
  snapshot_share: 0
  snapshots: 2
  snapshot_every: 20
validation:
  times: 0
  deals: 500
  keep: last
evaluation:
  against:
  - basic
  deals: 2
  seed: 0
