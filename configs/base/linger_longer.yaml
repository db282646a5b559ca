# What every Linger Longer experiment shares. Margins are small here, and deals are short.
game: linger_longer
steps: 6e6
validation:
  deals: 4000
evaluation:
  deals: 25000
