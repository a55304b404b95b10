"""The job runner, and one package per method."""
