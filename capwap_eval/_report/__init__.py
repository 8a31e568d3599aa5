"""From metric rows to a report: statistics, signatures, storage and tables."""
