"""Users' objects in, checked arrays out."""
