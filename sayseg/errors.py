"""The failures that sayseg explains to its user. Any other exception is a bug."""


class SaysegError(Exception):
    """Something could not be done, and the message says why."""


class InputError(SaysegError):
    """One video or query cannot be processed. The rest of a batch goes on."""


class QueryTooLong(InputError):
    """A text model would have to cut the query."""


class UsageError(SaysegError):
    """The request itself is wrong, so nothing is run."""
