"""Reading and writing video files, streams and webcams."""
