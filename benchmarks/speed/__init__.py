"""Time and memory, as ratios against a peer in the same run."""

import os

os.environ["CAPWAP_CACHE_ANSWERS"] = "0"
