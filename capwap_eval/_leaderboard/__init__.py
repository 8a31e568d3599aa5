"""Leaderboards: plan, measure, rank, then one document from which every output is drawn."""
