@echo off
rem Double-click this file. It installs napari-skinseg with a Python of its own, puts a launcher on
rem the desktop, and opens the window. Run it again to upgrade. It needs no administrator.
setlocal
set "FOLDER=%LOCALAPPDATA%\Programs\napari-skinseg"
set "PYTHON=%FOLDER%\environment\Scripts\python.exe"
set "UV_UNMANAGED_INSTALL=%FOLDER%\uv"
set "UV_PYTHON_INSTALL_DIR=%FOLDER%\python"
set "UV_NO_CACHE=1"
rem A hospital's network may sign its traffic with a certificate that only Windows knows.
set "UV_SYSTEM_CERTS=1"
set "PATH=%FOLDER%\uv;%PATH%"

pushd "%~dp0"
if not exist pyproject.toml (
    echo Extract the whole ZIP file first, and then double-click this file in the new folder.
    goto stop
)
if not exist "%SystemRoot%\System32\msvcp140.dll" (
    echo First install Microsoft's C++ runtime: https://aka.ms/vs/17/release/vc_redist.x64.exe
    goto stop
)

echo Installing napari-skinseg. The first time, this takes a few minutes.
if not exist "%FOLDER%\uv\uv.exe" powershell -NoProfile -ExecutionPolicy Bypass -Command "irm https://astral.sh/uv/install.ps1 | iex"
if not exist "%PYTHON%" uv venv --seed --managed-python --python 3.14 "%FOLDER%\environment"
if not exist "%PYTHON%" goto failed
uv pip install --python "%PYTHON%" --compile-bytecode --constraints locks\windows.txt --reinstall-package napari-skinseg ".[pyqt5]"
if errorlevel 1 goto failed
"%PYTHON%" -P -m napari_skinseg.cli shortcut
start "" "%FOLDER%\environment\Scripts\pythonw.exe" -P -m napari_skinseg.cli gui --welcome
exit /b 0

:failed
echo The installation failed, for the reason above. Close napari-skinseg if it is open, check the
echo internet connection, and double-click this file again.
:stop
pause
exit /b 1
