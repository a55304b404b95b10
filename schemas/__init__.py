"""The contract: requests, results, and the checks of a request against its tables."""
