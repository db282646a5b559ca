# Classic four-player Linger Longer, learned by MaskablePPO against `basic`.
extends: base/linger_longer.yaml
