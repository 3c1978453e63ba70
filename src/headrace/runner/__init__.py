"""A plan to one commit: schedule, materialize, check, publish."""
