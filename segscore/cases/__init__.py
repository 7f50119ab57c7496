"""Which files make up each case. Nothing is loaded yet."""
