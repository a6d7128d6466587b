"""Varying coefficients with measurement error; `fit.py` holds the outline."""
