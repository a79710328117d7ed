"""What the views are declared with, and how they are called."""
