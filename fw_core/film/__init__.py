"""The values that travel on edges: shots, films and the two caches."""
