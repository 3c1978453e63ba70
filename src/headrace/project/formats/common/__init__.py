"""What the Headrace, Bauplan and SQLBuild formats share: their options and kinds of file."""
