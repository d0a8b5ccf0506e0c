"""Train with Biased Feature Learning. Takes the arguments of `occray train`.

ray job submit --working-dir . -- python jobs/train_bfl.py --data /shared/store --out /shared/runs/bfl
"""

import sys

from occray.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]], default_recipe="bfl")
