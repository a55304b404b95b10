"""What the store can refuse."""


class StartupError(Exception):
    """The process cannot start as configured. The message gives the fix."""


class DiskFullError(Exception):
    """The disk is too full to accept new work."""


class QueueFullError(Exception):
    """The caller has as many queued jobs as one may have."""
