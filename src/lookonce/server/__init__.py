"""The HTTP API and its web page. All but `settings` needs the `[serve]` extra."""
