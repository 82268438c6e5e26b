"""Scripts in, films out."""
