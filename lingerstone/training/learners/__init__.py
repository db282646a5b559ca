"""The learners, and what they share. Start with `selfplay.py`; `../algorithms.py` lists them."""
