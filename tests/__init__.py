"""A regular package, so that none of this name in another library's wheel can take its place."""
