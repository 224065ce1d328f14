"""From a run's functions to compiled loops. Only this and the linearity proof read jaxprs."""
