"""What a method is, what it is given, and the loop that trains it and chooses its best epoch."""
