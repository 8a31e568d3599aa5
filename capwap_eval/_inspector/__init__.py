"""The inspector: a page with each picture beside its caption, and the evidence marked in place."""
