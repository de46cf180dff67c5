"""Files as people save them: text, tables and archives, and the options for reading them.

`core.formats` builds bags on this and the encoders build texts on it, so that a file means the
same to both. It imports neither of them.
"""
