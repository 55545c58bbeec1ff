"""The published claims, the study that reruns them, and a verdict on each."""
