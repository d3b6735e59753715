from napari_skinseg.cli import main

main()
