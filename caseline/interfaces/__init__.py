"""How a request gets in: Python (`api`), the command line (`cli`), HTTP (`service`) and the pages (`web`).

Each parses a request, calls an operation, and shows the result. None holds a rule of its own.
"""
