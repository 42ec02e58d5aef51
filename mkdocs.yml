site_name: lightning_da
site_description: Domain adaptation with PyTorch Lightning and Hydra
use_directory_urls: false  # so that the built site can be read from a folder
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]

markdown_extensions:
  - tables
  - toc:
      permalink: true
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.superfences:
      custom_fences:  # GitHub's way to write an equation
        - name: math
          class: arithmatex
          format: !!python/object/apply:pymdownx.arithmatex.arithmatex_fenced_format {kwds: {mode: generic}}

extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-mml-chtml.js

watch: [lightning_da]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [scripts/docstrings.py]
            find_stubs_package: true
            docstring_style: google
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            members: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - glossary.md
  - Guides:
      - Your data:
          - your-data.md
          - python.md
          - regression.md
          - series.md
          - sound.md
          - images.md
          - text.md
      - Judging and improving:
          - report.md
          - labels.md
          - assess.md
      - In use:
          - deployment.md
          - monitoring.md
          - next-batch.md
      - Research:
          - running.md
          - sweeps.md
          - own-loss.md
          - encoders.md
          - plugging-in.md
          - papers.md
          - distributed.md
          - studies.md
  - Methods:
      - DSF: dsf.md
      - DWMD: dwmd.md
      - network.md
      - metrics.md
      - auto.md
      - series-features.md
      - verdict.md
      - comparison-methods.md
      - models.md
  - Results:
      - results.md
      - defaults.md
      - performance.md
  - Reference:
      - options.md
      - api.md
      - formats.md
      - columns.md
      - outputs.md
  - development.md
