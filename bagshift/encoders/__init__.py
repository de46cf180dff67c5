"""Turning text, pictures and sound into bags, on the user's machine.

Only `text`, `images` and `sound` need the extra `bagshift[encode]`, and they load only when
something is not in the cache.
"""
