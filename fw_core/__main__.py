"""`python -m fw_core` is the `filmweaver` command, for launchers that need a module."""

import sys

from fw_core.cli.main import main

sys.exit(main())
