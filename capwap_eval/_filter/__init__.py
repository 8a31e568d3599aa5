"""Score a dataset of any size, and keep its best rows."""
