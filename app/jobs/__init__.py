"""The queue, and the worker that runs it."""
