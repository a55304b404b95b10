"""What the store can refuse."""


class StartupError(Exception):
    """The process cannot start as configured. The message gives the fix."""


class DiskFullError(Exception):
    """The disk is too full to accept new work."""


def is_disk_fault(error: Exception) -> bool:
    """Say whether a write failed for want of room, by our own check or by either database's word."""
    cause = getattr(error, "orig", None)
    return (
        isinstance(error, DiskFullError)
        or getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
        or getattr(cause, "sqlstate", "") == "53100"
    )


class QueueFullError(Exception):
    """The caller has as many queued jobs as one may have."""
