"""From the files of each package to the resources of a manifest."""
