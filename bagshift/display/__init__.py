"""The service's replies as people read them: on a terminal, as text, or in a notebook."""
