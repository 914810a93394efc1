"""What a run leaves on disk, and the results that derive from it."""
