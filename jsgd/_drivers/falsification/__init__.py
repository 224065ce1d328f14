"""The search for a problem that breaks a theorem."""
