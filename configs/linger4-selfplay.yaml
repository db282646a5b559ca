extends: [linger4.yaml, base/selfplay.yaml]
