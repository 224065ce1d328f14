"""`worst_case` and `prove`: from a class of problems to checked bounds, or to a counterexample."""
