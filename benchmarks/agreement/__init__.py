"""How well the metrics agree with people and with the original programs, and how they can be gamed."""
