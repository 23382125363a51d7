import signal

# A shell's background jobs ignore SIGINT, and so would the programs to which tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)
