"""The interface of a method, the task that it is given, and the loop that trains it and chooses its best epoch."""
