"""Results for people: one number format, one table and one vocabulary, for the report and the terminal."""
