"""What `--device` adds to a server. Importing this package imports torch."""
