site_name: napari-skinseg
theme:
  name: readthedocs
  highlightjs: false # It would be fetched from the internet.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - install.md
  - tutorial.md
  - Bring in your data:
      - adding.md
      - formats.md
      - quality.md
  - Outline lesions:
      - labelling.md
      - starter.md
      - parts.md
      - review.md
  - Measure and follow lesions:
      - measuring.md
      - visits.md
  - Work with colleagues:
      - cases.md
      - study-folder.md
  - Study spectra:
      - bands.md
      - choosing-bands.md
  - Train and publish:
      - training.md
      - methods.md
      - evaluation.md
      - performance.md
  - Work without the window:
      - command-line.md
      - python.md
      - api.md
      - cluster.md
  - For developers:
      - architecture.md

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [scripts/spec_docstrings.py]
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false} # The tests check the names.
            heading_level: 3
            members: false
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false
