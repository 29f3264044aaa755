"""What a run is asked for, and all that is decided for it."""
