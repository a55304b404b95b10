"""Settings, the database and the queue: what the API and the workers share."""
