"""Sentence embeddings: the model, the stored vectors, and the search for paraphrases."""
