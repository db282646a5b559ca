version: 2
game: rolling_stone
rules:
  preset: classic
  dealer: last
  deals: 4
  target: null
  players: 4
  hand_size: 8
  scoring: win
  max_plays: null
  at_limit: void
algorithm: selfplay
opponents:
- strangers
init: null
loss: losses:shrink_values
steps: 32
seed: 0
device: cpu
precision: float32
compile: false
threads: 1
workers: 1
keep_snapshots: false
network:
  width: 48
  layers: 1
  temperature: 0.5
  class: networks:SumsUp
  arguments: {}
  history: 2
ppo:
  games: 2
  rollout: 16
  minibatch: 16
  sequence: 32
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
  opponent_share: 1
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
