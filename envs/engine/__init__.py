"""The rules, compiled. Nothing here checks its input: the callers do."""
