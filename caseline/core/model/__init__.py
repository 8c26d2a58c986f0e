"""What a case is, and what follows from its content. It knows no store and no network."""
