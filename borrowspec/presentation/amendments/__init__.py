"""What an amendment changes: in the model, and in its numbers."""
