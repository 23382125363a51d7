"""What assay runs in the user's interpreter. The build packs it with python/assay."""

import sys

if sys.hexversion < 0x03090000:
    sys.exit("This is Python " + sys.version.split()[0] + ".")

from assay.worker.host import main

main()
