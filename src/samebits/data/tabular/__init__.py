"""The columns of tables: numbers, dates, places and categories, and the rows that keys lead to."""
