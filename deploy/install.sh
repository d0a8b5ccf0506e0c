#!/usr/bin/env bash
# Install this package and its pinned dependencies on a node, in ~/occray-venv.
set -euo pipefail
here=$(dirname "$(realpath "$0")")

# The system's Python only installs uv, which finds or downloads the one that occray needs.
if ! python3 -c 'import ensurepip' 2>/dev/null; then
    sudo apt-get update -q
    sudo apt-get install -qy -o DPkg::Lock::Timeout=300 python3-venv
fi
python3 -m venv ~/occray-uv
~/occray-uv/bin/pip install --quiet uv==0.14.1
uv=~/occray-uv/bin/uv
"$uv" venv --quiet --allow-existing --python "$(cat "$here/../.python-version")" ~/occray-venv
source ~/occray-venv/bin/activate
"$uv" pip install --quiet --compile-bytecode --requirements "$here/requirements.txt"
"$uv" pip install --quiet --compile-bytecode --no-deps --reinstall "$here/.."

line="source $here/environment.sh"
grep -qxF "$line" ~/.bashrc 2>/dev/null || echo "$line" >> ~/.bashrc
