import sys

from _opmux_command import main

sys.exit(main())
