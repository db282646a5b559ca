"""`watcher`: a network that adapts to its rivals, with no search. docs/agents.md describes it.

network.py     the network, which configs/watcher.yaml trains as it would a user's
agent.py       the built-in agent, with the shipped weights
"""
