"""The parts that any result is shown with: grids of text, CSV, LaTeX, plots and progress."""
