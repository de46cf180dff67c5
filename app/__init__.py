"""The Bagshift service. Private, except for `app.main:app`."""
