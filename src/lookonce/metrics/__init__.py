"""Scores of detections against true boxes."""
