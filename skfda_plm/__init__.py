"""Partially linear functional regression for scikit-fda."""
