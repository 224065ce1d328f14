"""`verify`: from a claim to evidence, from that to a decision, and from both to a report."""
