"""The 90-minute workshop: its exercises, and getting a machine ready for it."""
