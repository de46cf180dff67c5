"""From what a user holds (matrices, tables, files, a function) to a request's body."""
