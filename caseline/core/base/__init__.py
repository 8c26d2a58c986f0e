"""What every layer uses: errors, actors, words, hashes, JSON cells and the REST client."""
