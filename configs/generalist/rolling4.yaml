extends: [../rolling4.yaml, ../base/generalist.yaml]
steps: 6e7
network:
  temperature: 0.25
