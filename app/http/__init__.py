"""The web layer around the routes: bodies, access, errors, logs and metrics."""
