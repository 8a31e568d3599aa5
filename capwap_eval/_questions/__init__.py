"""Write a set of questions about pictures, for people who have none."""
