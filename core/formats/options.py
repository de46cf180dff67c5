"""What the service needs of the layer below, to say how files are read. Light to import."""

from bagshift.tables.matching import match_ids as match_ids
from bagshift.tables.options import Limits as Limits
from bagshift.tables.options import ReadOptions as ReadOptions
