"""One module or folder per file format. Each yields a `Profile` and knows no view."""
