# Self-play alone: no scripted player takes part, or even chooses which weights to keep.
algorithm: selfplay
opponents: []
validation:
  keep: last
