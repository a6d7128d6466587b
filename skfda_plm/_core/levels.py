"""The customary level, for every test that decides what a model or a report holds."""

LEVEL = 0.05
