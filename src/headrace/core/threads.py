"""How many threads keep the cores busy with work that is partly Python."""

import os

#: One more than the cores, as each spends a part of its time waiting for the GIL. That also makes
#: more than a few pointless.
BUSY_THREADS = min((os.cpu_count() or 1) + 1, 8)
