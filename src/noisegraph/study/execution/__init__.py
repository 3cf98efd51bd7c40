"""Carrying out the runs of a sealed plan, for the study itself and for a replay."""
