"""Recording the code, files and machine that a study depends on, and detecting a later change to any of them."""
