"""From a run's functions to compiled loops. It reads jaxprs, as only the linearity proof also does."""
