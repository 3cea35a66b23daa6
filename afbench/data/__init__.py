"""Finding, downloading and reading each data set. Nothing here needs torch."""
