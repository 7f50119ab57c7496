"""From cases to ScoreTables: in batches, on threads or on a cluster."""
