"""A corpus: text, a log or token ids, as one stream of ids."""
