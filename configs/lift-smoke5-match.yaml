# Lift Smoke for points, one deal per seat.
extends: linger5.yaml
rules:
  preset: lift_smoke
  deals: players
validation:
  deals: 500
evaluation:
  deals: 5000
