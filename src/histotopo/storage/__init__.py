"""Where the workspace is, and the cache in it."""
