"""Numerics: arrays in, frozen dataclasses out."""
