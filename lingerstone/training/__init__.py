"""Training agents: configs, the two learners, run folders, sweeps and best responses."""
