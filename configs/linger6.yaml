extends: linger4.yaml
rules:
  players: 6
