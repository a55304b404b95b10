"""Requests and results of `trace`, `trace-sweep` and `trace-fit`, and the materials that they describe."""
