"""Objectives that are quadratic, or piecewise so."""
