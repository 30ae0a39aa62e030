"""From texts to the counts per segment that the text metrics add up."""
