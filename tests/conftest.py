import os
import signal

from support import BUILD

# A shell's background jobs ignore SIGINT, and so would the programs to which tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)
# What other runs left in torch.compile's cache may not build here, so tests have their own.
os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(BUILD / "inductor"))
