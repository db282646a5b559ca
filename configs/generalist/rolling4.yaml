extends: [../rolling4.yaml, ../base/generalist.yaml]
steps: 1.4e8
network:
  temperature: 0.1
ppo:
  games: 2048
  minibatch: 4096
