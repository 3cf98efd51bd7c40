"""What a run produces, and the folder in which runs are stored. Nothing here needs PyTorch."""
