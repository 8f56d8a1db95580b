"""From a drone flight to a ranked, mapped list of hazards."""
