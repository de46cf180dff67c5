"""Training a source model: codewords and a classifier on them, learnt together."""
