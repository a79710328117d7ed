"""One small file about a profile: its content, and that content as HTML or Markdown."""
