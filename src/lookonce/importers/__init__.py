"""Opening model files, lookonce's own and other tools'."""
