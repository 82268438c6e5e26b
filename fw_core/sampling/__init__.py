"""From a prompt and the two caches to stored chunks, on any backbone."""
