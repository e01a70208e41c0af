"""From a run's rows to its figures: rates, intervals, comparisons and ranks. Nothing is drawn."""
