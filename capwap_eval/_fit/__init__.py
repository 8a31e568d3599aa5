"""Fit a blend of metrics to human ratings, and judge it on ratings that the fit left out."""
