"""The two papers' experiments, and the leaderboard of published systems."""
