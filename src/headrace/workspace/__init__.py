"""The user's working copy: which project, which lake and which branch a command is about."""
