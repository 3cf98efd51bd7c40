"""One run: its split and noise, its training, its scores against the clean labels, and its identity."""
