"""What sets this machine's tokens per second, and what fits in its memory."""
