"""The ScoreTable: one model's numbers as plain data, and how tables are joined, saved and opened."""
