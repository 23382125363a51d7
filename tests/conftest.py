import os
import signal

from support import BUILD

# A shell's background jobs ignore SIGINT, and so would the programs to which tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)
# A compilation that is killed can spoil torch.compile's cache for good, so tests keep their own.
os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(BUILD / "inductor"))
