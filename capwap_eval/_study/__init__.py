"""Blind studies in which people compare systems: the items, the stored key and ratings, and the results."""
