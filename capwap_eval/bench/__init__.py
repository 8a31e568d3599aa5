"""The capwap-bench command. It has no Python API."""
