"""What follows from a record: scores, intervals, the verdict, and the sentences that state them."""
