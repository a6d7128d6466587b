"""Principal components and transformers of curves."""
