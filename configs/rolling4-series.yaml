# Series of eight deals against strangers, as protocol 2 of the benchmark plays them. The policy has
# one seat, and the strangers are of the training families alone.
extends: rolling4-selfplay.yaml
rules:
  deals: 8
  scoring: win
  at_limit: void
opponents: [strangers]
selfplay:
  opponent_share: 1
  horizon: deal
# Below, `deals` counts whole series. Each is played from all four seats, so it is 32 deals.
validation:
  times: 5
  deals: 25
evaluation:
  against: [strangers, basic]
  deals: 150
