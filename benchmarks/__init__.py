"""Scripts that measure speed and strength. Run each as `python -m benchmarks.<name>`."""

import os

# One core each, for us and for the peers. These must be set before the libraries load.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["JAX_PLATFORMS"] = "cpu"
