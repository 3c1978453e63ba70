"""Everything that a lake stores.

`objects` are immutable and named by their hash, and `records` can be replaced. Both embed values
of the pipeline, such as queries and columns. `schema.txt` spells out all of it, field by field, and
a test holds the classes to that file. So no rename elsewhere can change the format unnoticed.
"""
