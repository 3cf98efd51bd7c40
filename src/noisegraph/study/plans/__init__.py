"""A study's plan: as its author writes it, expanded into cells, and as it is sealed."""
