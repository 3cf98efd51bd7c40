"""Writing a record's events and artifacts. `study/verifier.py` reads and checks them."""
