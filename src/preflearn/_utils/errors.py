"""The errors that a user can mend. Any other exception is a fault of ours."""


class InputError(ValueError):
    """Data or settings that cannot be used. The message names the cause and a remedy."""


class NoPreferenceError(InputError):
    """The rows are well formed, but say nothing to learn from or to score against."""
