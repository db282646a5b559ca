"""Players that sample the hidden cards and look ahead. docs/searches.md describes them.

agent.py       `search` and `ismcts`, and the base class that `adaptive` shares
worlds.py      sampling whole games that fit a view
kernels.py     the flat search and the tree search
playouts.py    finishing a sampled deal

lookahead.py   `lookahead`, a search around any agent.
table.py       sampled games with any agents in their seats
weighing.py    weighting those games by how the rivals have played
rollouts.py    playing cards out in them, with a critic to finish
response.py    the lookahead that `exploit` plays against a known agent
"""
