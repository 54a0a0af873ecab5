"""From predictions and gold to counts, scores, intervals and errors."""
