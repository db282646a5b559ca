"""`scout`: a lookahead that learns how its rivals play. docs/searches.md describes it.

features.py    what its model notices about a card, and about the position
habits.py      the model: a rival's weights for those features, and the chances that they give
decisions.py   the rivals' choices in one world, as features
fitting.py     fitting a habit to those
prior.py       where a fit starts and how it moves, as benchmarks/train_scout.py learned it
learning.py    from a seat's history to a model of each rival
cache.py       keeping those models from move to move
agent.py       the search with those models
forecasts.py   what its `scores` say of each rival
"""
