"""Search λ, the triplet margin and the occlusion scales of `oreo-bfl`. Takes the arguments of `occray tune`.

ray job submit --working-dir . -- python jobs/tune.py --data /shared/store --out /shared/sweeps/oreo --trials 24
"""

import sys

from occray.cli import main

if __name__ == "__main__":
    main(["tune", *sys.argv[1:]])
