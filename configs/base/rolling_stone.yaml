# What every Rolling Stone experiment shares.
game: rolling_stone
steps: 5e6
# Deals can go round in circles. Discounting and a little chance in play both help to end them.
network:
  temperature: 0.5
ppo:
  gamma: 0.98
  entropy: 0.05
