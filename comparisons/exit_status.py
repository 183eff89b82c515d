"""What the command's exit status says."""

DONE = 0
REFUTED = 1
BAD_INPUT = 2
INCONCLUSIVE = 3
INTERNAL_ERROR = 4
INTERRUPTED = 130  # as a shell reports SIGINT
BROKEN_PIPE = 141  # and SIGPIPE
