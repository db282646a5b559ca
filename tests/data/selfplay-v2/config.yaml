version: 1
game: linger_longer
rules:
  preset: classic
  dealer: last
  deals: null
  target: null
  players: 4
  hand_size: players
  trump: dealer_card
  must_trump: false
  trump_lead: false
  reshuffle: false
  scoring: pot
  ranks: 13
algorithm: selfplay
opponents:
  basic: 1.0
init: null
steps: 256
seed: 0
device: cpu
threads: 1
workers: 2
keep_snapshots: false
network:
  width: 4
  layers: 1
  temperature: 0
  class: null
  arguments: {}
  history: 0
ppo:
  games: 4
  rollout: 16
  minibatch: 32
  epochs: 1
  learning_rate: 0.004
  gamma: 1
  gae_lambda: 0.8
  clip: 0.2
  entropy: 0.03
  value_weight: 0.5
  max_gradient: 0.5
selfplay:
  critic: own_hand
  opponent_share: 0.3
  snapshot_share: 0
  snapshots: 2
  snapshot_every: 20
validation:
  times: 4
  deals: 2
  keep: last
evaluation:
  against:
  - basic
  deals: 2
  seed: 0
