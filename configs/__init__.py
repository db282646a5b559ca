"""Experiments as YAML files."""

if __name__ != "lingerstone.configs":
    raise ImportError("import this package as lingerstone.configs, not as configs")
