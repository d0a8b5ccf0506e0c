"""Train OREO with BFL's units, or with `--recipe oreo` the paper's method. Takes the arguments of `occray train`.

ray job submit --working-dir . -- python jobs/train_oreo.py --data /shared/store --out /shared/runs/oreo
"""

import sys

from occray.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]], default_recipe="oreo-bfl")
