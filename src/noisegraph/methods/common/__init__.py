"""Code that several methods share. Nothing here registers a method."""
