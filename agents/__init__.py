"""Who plays: scripted players, search and networks, with training and evaluation."""

# Two import names for one kernel would corrupt the compiled cache.
if __name__ != "lingerstone.agents":
    raise ImportError("import this package as lingerstone.agents, not as agents")
