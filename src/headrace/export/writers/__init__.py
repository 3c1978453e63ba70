"""One writer for each kind of destination. Each module has `opened`, which gives its `Writer`."""
