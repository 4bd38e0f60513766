import sys

from bayes_fast.cli import main

sys.exit(main())
