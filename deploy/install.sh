#!/usr/bin/env bash
# Install this package and its pinned dependencies on a node, in ~/occray-venv.
set -euo pipefail
here=$(dirname "$(realpath "$0")")

# torch.compile needs Python's headers.
if ! python3 -c 'import ensurepip, sysconfig; open(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null; then
    sudo apt-get update -q
    sudo apt-get install -qy -o DPkg::Lock::Timeout=300 python3-venv python3-dev
fi
python3 -m venv ~/occray-venv
source ~/occray-venv/bin/activate
pip install --quiet uv==0.14.0
uv pip install --quiet --compile-bytecode --requirements "$here/requirements.txt"
uv pip install --quiet --compile-bytecode --no-deps --reinstall "$here/.."

line="source $here/environment.sh"
grep -qxF "$line" ~/.bashrc 2>/dev/null || echo "$line" >> ~/.bashrc
