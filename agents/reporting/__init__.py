"""Results as grids, plots and pages, and progress on the way."""
