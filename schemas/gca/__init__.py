"""Growth curve analysis: its request, its result, and the model that a request states."""
