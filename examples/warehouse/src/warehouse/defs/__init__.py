"""The definitions, which dg finds by itself."""
