"""Pictures of masks, for which the files are read again. They are passed to the HTML report."""
