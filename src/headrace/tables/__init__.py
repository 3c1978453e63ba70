"""What can be done to a table: hold it to a contract, write it, audit it, import and export it."""
