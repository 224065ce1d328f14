"""Expectations without sampling, for linear methods on quadratic problems."""
