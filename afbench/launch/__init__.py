"""From a config to its trials, which of them are missing, and where each cell runs."""
