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
algorithm: maskable_ppo
opponents:
- basic
steps: 256
seed: 0
device: auto
threads: 1
network:
  width: 4
  layers: 1
  temperature: 0
ppo:
  games: 4
  rollout: 16
  minibatch: 128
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
  opponent_share: 0
  snapshot_share: 0
  snapshots: 2
  snapshot_every: 20
validation:
  times: 2
  deals: 10
  keep: best
evaluation:
  against:
  - random
  - greedy
  - basic
  - counter
  deals: 20
  seed: 0
