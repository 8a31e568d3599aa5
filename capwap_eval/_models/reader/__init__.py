"""The reader: a model that answers a question from a caption alone."""
