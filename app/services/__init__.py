"""What the routes do, free of the web framework, so that any process can do it."""
