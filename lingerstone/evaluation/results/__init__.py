"""One type for each kind of result. Start with `stored.py`, and then `evaluation.py`."""
