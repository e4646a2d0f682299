"""Data sets: by name or from a folder, down to a list of labelled image files."""
