"""From a request's bytes to checked fields, `Bags` and a model."""
