"""The error that the command line shows without a traceback."""


class BagwiseError(ValueError):
    """A problem the user can fix. The message names the cause and the fix."""
