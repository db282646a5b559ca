extends: [../rolling5.yaml, ../base/generalist.yaml]
steps: 2e7
# A big table that always plays high goes round in circles. It takes practice, and some impatience.
opponents: {population: 0.7, slugger: 0.15, topper: 0.15}
selfplay:
  draw: table
  opponent_share: 0.98
ppo:
  gamma: 0.985
evaluation:
  deals: 2000
