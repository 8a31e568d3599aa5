"""Datasets that are too large to hold: their shards, a batch at a time, in this process or on Ray."""
