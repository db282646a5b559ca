extends: rolling4.yaml
rules:
  players: 5
