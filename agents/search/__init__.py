"""Players that sample the hidden cards and look ahead. docs/searching.md describes them.

agent.py       `search` and `ismcts`, and what they share with `adaptive`
worlds.py      sampling whole games that fit a view
kernels.py     the flat search and the tree search
playouts.py    finishing a sampled deal

adaptive.py    `adaptive`, which is the flat search with a model of its rivals:
bank.py        the hypotheses about a rival's habits, and their priors
hypotheses.py  what a hypothesis predicts
posterior.py   sampling habits and hidden cards together, by way of
               trace.py, habit_draws.py and swaps.py
guided.py      its playouts

lookahead.py   `lookahead`, a search around any agent. docs/lookahead.md describes it.
table.py       sampled games with any agents in their seats
weighing.py    weighting those games by how the rivals have played
rollouts.py    playing cards out in them, with a critic to finish
response.py    the lookahead that `exploit` plays against a known agent
"""
