"""Active learning: finding the texts that are most worth labelling, by a person or by a slow teacher."""
