site_name: lagrange-da
use_directory_urls: false # so that site/index.html opens from the disk
theme:
  name: readthedocs
  highlightjs: false # It would be loaded from another site.
hooks: [docs/hooks.py]
exclude_docs: "*.py\n__pycache__/"
not_in_nav: problems/*
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: null
            extensions: ["docs/docstrings.py"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Start:
      - index.md
      - tutorial.md
      - choosing.md
      - worked-problems.md
      - glossary.md
  - Your own problem:
      - modelling.md
      - dynamic-programs.md
      - identical-blocks.md
      - routing.md
      - existing-models.md
  - After solving:
      - results.md
      - what-if.md
      - experiments.md
  - Ready-made problems:
      - families.md
      - facility-location.md
      - allocation.md
      - files.md
      - command-line.md
  - Going further:
      - extending.md
      - implicit-problems.md
      - search.md
  - Look-up:
      - reference.md
      - benchmarks.md
      - mathematics.md
      - architecture.md
      - CHANGELOG.md
