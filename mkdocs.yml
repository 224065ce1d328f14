site_name: jsgd
strict: true
theme:
  name: material
  font: false
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [tools/docstrings.py]
            filters: ["!^_"]
            members_order: source
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_source: false
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, returns_multiple_items: false}
nav:
  - index.md
  - Use:
      - concepts.md
      - your-own.md
      - recipes.md
      - pipelines.md
      - extending.md
      - files.md
      - verdicts.md
      - falsify.md
      - proofs.md
      - exact.md
      - command-line.md
      - scaling.md
  - Mathematics:
      - theorems.md
      - derivations.md
      - constants.md
      - lectures.md
  - API:
      - api/index.md
      - api/problems.md
      - api/theorems.md
      - api/assumptions.md
      - api/schedules.md
      - api/datasets.md
      - api/plots.md
  - Inside:
      - architecture.md
      - performance.md
