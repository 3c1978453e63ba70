"""Incremental models with a cursor: the table is the query over all rows that its inputs have had.

`history` finds what changed in each input, and `aging` which of its missing rows still count.
`origins` and `periods` tell which cursor values a change bears on, `schedule` in which windows the
model runs for them, and `rewrite` puts the new rows in place of the old.
"""
