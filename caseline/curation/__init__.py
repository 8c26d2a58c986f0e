"""Changes that people make to cases, and the versions that result."""
