"""`adaptive`: a flat search with a model of its rivals.

It is a yardstick of the benchmark, so the cards that it plays never change. Nothing builds on it.

agent.py       the agent, and what its `scores` say of each rival
bank.py        the hypotheses about a rival's habits, and their priors
hypotheses.py  what a hypothesis predicts
posterior.py   sampling habits and hidden cards together, by way of
               trace.py, habit_draws.py and swaps.py
guided.py      the search, in whose playouts the rivals keep to those habits
"""
