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
  max_plays: 60
  at_limit: void
algorithm: selfplay
opponents:
- arguments:Opponent:n=1,500,flag=no,sizes=128,128
init: null
loss: arguments:loss:n=1,500,flag=no,sizes=[1,2]
steps: 64
seed: 0
device: auto
threads: 1
workers: 1
keep_snapshots: false
network:
  width: 4
  layers: 1
  temperature: 0.5
  class: null
  arguments: {}
  history: 0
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
  opponent_share: 0.5
  draw: seat
  snapshot_share: 0
  snapshots: 2
  snapshot_every: 20
validation:
  times: 1
  deals: 4
  keep: last
evaluation:
  against:
  - basic
  deals: 2
  seed: 0
