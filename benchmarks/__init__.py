"""The scripts behind the docs' figures. Run one from the project's root: `python -m benchmarks.speed.startup`."""
