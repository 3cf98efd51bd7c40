"""What every other package may use: errors, files, the registry of components, and the state of the process."""
