"""What every part of CapWAP shares, the trainers too: errors, files, text, tables and progress."""
