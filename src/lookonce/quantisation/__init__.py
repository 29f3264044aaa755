"""Making a model in INT8, and measuring what that costs."""
