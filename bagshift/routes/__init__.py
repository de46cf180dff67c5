"""The client's methods, a class for each part of the service."""
