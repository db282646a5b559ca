"""The games: engine, rules, environments, records and pictures."""

# Two import names for one kernel would corrupt the compiled cache.
if __name__ != "lingerstone.envs":
    raise ImportError("import this package as lingerstone.envs, not as envs")
