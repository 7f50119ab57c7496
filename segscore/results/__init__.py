"""What follows from ScoreTables: averages, intervals, tests, ranks and notes."""
