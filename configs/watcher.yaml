# The shipped `watcher`. It starts as `generalist`, and learns to use the forecasts on series against
# strangers of the training families.
extends: rolling4-series.yaml
network:
  class: "lingerstone.agents.watcher.network:Network"
  temperature: 0.1
opponents:
  strangers: 0.62
  # The other three families all go by rules of thumb, so this one is given a larger share.
  "strangers:families=weighted_scores": 0.27
  population: 0.08
  # Against strangers alone, it forgets how to play strong rivals.
  "generalist:temperature=2": 0.03
selfplay:
  draw: table
steps: 4.8e7
ppo:
  games: 1024
  rollout: 32
  minibatch: 2048
  learning_rate: 0.001
  gamma: 1
  gae_lambda: 0.6
  entropy: 0.015
  value_weight: 2
validation:
  times: 4
  deals: 25
