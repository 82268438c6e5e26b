"""What is kept on disk: the store, saved films, takes and locks."""
