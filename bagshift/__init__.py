"""What a user imports: the client of the service, and the encoders."""
