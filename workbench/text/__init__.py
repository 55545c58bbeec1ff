"""Corpora and tokenizers: from people's files to token ids."""
