"""What can be measured: every metric, and the intermediates that their formulas read. No kernel is imported."""
