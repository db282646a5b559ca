extends: [../rolling6.yaml, ../base/generalist.yaml]
steps: 4e7
# A big table that always plays high goes round in circles. It takes practice, and some impatience.
opponents: {population: 0.8, slugger: 0.05, topper: 0.15}
selfplay:
  draw: table
  opponent_share: 0.98
ppo:
  gamma: 0.988
evaluation:
  deals: 2000
network:
  temperature: 1
