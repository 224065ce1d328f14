"""Shares the compiled loops among cores, devices and hosts."""
