"""Worst cases over a class of problems, by semidefinite programs whose solutions are checked."""
