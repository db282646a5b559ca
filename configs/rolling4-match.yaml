# Rolling Stone until somebody has more than 30 penalty points.
extends: rolling4.yaml
rules:
  scoring: penalty
  target: 30
  at_limit: fewest_cards
validation:
  deals: 100
evaluation:
  deals: 1000
