"""Labelled results and their text."""
