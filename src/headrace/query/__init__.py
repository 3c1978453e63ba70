"""Reading the lake: SQL on one commit, differences between two, and samples of rows."""
