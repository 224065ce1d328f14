"""What users ask for, built on the engine."""
