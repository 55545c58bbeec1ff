"""The published claims, a module for each source, and the rules that judge them."""
