"""Speed and memory, measured through the service beside its peers. Run them with `make bench`."""
