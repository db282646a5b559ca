# Classic four-player Rolling Stone, learned by MaskablePPO.
extends: base/rolling_stone.yaml
opponents: [basic, random]
