"""The scripts behind the docs' figures. Run one from the project's root: `python -m benchmarks.speed.startup`."""

import os

os.environ.setdefault("CAPWAP_CACHE_ANSWERS", "0")  # a timing never uses it; a long run of a judge may ask to
