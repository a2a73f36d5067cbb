class CommandError(Exception):
    """Something that the person at the terminal can fix. It is shown as one line, with no traceback."""
