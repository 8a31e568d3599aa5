"""Finding, installing and running what is not Python: Java programs, and the data of spaCy and NLTK."""
