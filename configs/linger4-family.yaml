extends: linger4.yaml
rules:
  preset: family
