"""Options to declarations: one file for each kind of thing that a project declares."""
