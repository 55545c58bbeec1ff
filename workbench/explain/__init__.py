"""Shows the drafter from inside: its decisions, its structures, and stages of your own."""
