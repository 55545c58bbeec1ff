"""From a log to a `Conversation`, and from that to `Transcript`s in one model's ids."""
