"""Another operating point for a model, with no change to how it ranks bags."""
