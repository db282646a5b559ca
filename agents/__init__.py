"""What plays cards: scripted players, styles, networks and searches, and their specs."""

# Two import names for one kernel would corrupt the compiled cache.
if __name__ != "lingerstone.agents":
    raise ImportError("import this package as lingerstone.agents, not as agents")
