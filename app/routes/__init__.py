"""One thin module of routes for each resource."""
