#!/bin/bash
# Double-click this file. It installs napari-skinseg with a Python of its own, puts a launcher on
# the desktop, and opens the window. Run it again to upgrade. It needs no administrator.
set -euo pipefail
cd "$(dirname "$0")"
if [[ $(sysctl -n hw.optional.arm64 2>/dev/null) != 1 ]]; then
    echo "napari-skinseg needs a Mac with Apple silicon, because PyTorch is no longer made for Intel's." >&2
    exit 1
fi
trap 'echo "The installation failed, for the reason above. Check the internet connection, and try again." >&2' ERR

folder=$HOME/Applications/napari-skinseg
python=$folder/environment/bin/python
export UV_UNMANAGED_INSTALL=$folder/uv UV_PYTHON_INSTALL_DIR=$folder/python UV_NO_CACHE=1
# A hospital's network may sign its traffic with a certificate that only macOS knows.
export UV_SYSTEM_CERTS=1

echo "Installing napari-skinseg. The first time, this takes a few minutes."
[[ -x $folder/uv/uv ]] || curl --fail --silent --show-error --location https://astral.sh/uv/install.sh | sh
[[ -x $python ]] || "$folder/uv/uv" venv --seed --managed-python --python 3.14 "$folder/environment"
"$folder/uv/uv" pip install --python "$python" --compile-bytecode --constraints locks/macos.txt \
    --reinstall-package napari-skinseg ".[pyqt6]"
"$python" -P -m napari_skinseg.cli shortcut
exec "$python" -P -m napari_skinseg.cli gui --welcome
