"""What the commands share: Hydra, errors as plain lines, and sweeps."""

import atexit
import gc

# The libraries make a million objects that last as long as the command. Searching them for garbage, again
# and again while they load and once more at exit, would take a fifth of the default command's time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
