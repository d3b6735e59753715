name: napari-skinseg
display_name: napari-skinseg
categories: [Annotation, Segmentation, Measurement]
contributions:
  commands:
    - id: napari-skinseg.panel
      title: Skin segmentation
      python_name: napari_skinseg.widgets.panel:Panel
    - id: napari-skinseg.read
      title: Open a cube, photograph or study
      python_name: napari_skinseg.contributions:get_reader
    - id: napari-skinseg.write_labels
      title: Save a mask
      python_name: napari_skinseg.contributions:write_labels
    - id: napari-skinseg.write_cube
      title: Save a calibrated cube
      python_name: napari_skinseg.contributions:write_cube
    - id: napari-skinseg.sample_cube
      title: Synthetic skin cube
      python_name: napari_skinseg.contributions:make_sample_cube
    - id: napari-skinseg.sample_study
      title: Synthetic skin study
      python_name: napari_skinseg.contributions:open_sample_study
  readers:
    - command: napari-skinseg.read
      accepts_directories: true
      filename_patterns:
        ["*.hdr", "*.raw", "*.img", "*.dat", "*.bil", "*.bip", "*.bsq", "*.hyspex", "*.tif",
         "*.tiff", "*.nc", "*.nc4", "*.h5", "*.hdf5", "*.mat", "*.npy", "*.npz", "*.jpg",
         "*.jpeg", "*.png", "*.bmp", "*.webp", "*.heic", "*.heif", "*.dcm", "*.dicom",
         "raw_[0-9]*", "study.json"]
  writers:
    - command: napari-skinseg.write_labels
      display_name: Mask (PNG, TIFF or ENVI)
      layer_types: [labels]
      filename_extensions: [.png, .tif, .hdr]
    - command: napari-skinseg.write_cube
      display_name: Calibrated cube (ENVI)
      layer_types: [image]
      filename_extensions: [.hdr]
  sample_data:
    - command: napari-skinseg.sample_cube
      key: cube
      display_name: Synthetic skin cube
    - command: napari-skinseg.sample_study
      key: study
      display_name: Synthetic skin study
  widgets:
    - command: napari-skinseg.panel
      display_name: Skin segmentation
  menus:
    napari/layers/segment:
      - command: napari-skinseg.panel
    napari/layers/annotate:
      - command: napari-skinseg.panel
