"""Mergeable summaries of many seeds, and the rule that turns them into a verdict."""
