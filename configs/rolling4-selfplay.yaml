extends: [rolling4.yaml, base/selfplay.yaml]
