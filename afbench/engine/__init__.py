"""The one training loop, and what makes it fast. It knows no task by name."""
