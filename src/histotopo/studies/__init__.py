"""What combines features, search and models."""
