"""The requests and replies, which check input and make the OpenAPI schema."""
