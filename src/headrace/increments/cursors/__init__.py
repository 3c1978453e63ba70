"""Incremental models with a cursor: the table is the query over all rows that its inputs have had.

`history` finds what changed in each input, `origins` which cursor values a changed row bears on,
`schedule` what a build must redo, and `rewrite` puts the new rows in place of the old.
"""
