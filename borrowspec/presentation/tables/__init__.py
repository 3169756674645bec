"""The one table type, its CSV, and the tables and cells that the report and the terminal share."""
