"""Self-contained HTML pages: their templates, styles and scripts."""
