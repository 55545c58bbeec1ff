"""The machine that we are running on."""
