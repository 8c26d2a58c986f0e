"""The pages. Each parses a request, calls operations as the person who is signed in, and shows the result."""
