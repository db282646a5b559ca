site_name: Lingerstone
site_description: Reinforcement-learning environments, baselines and a benchmark for two card games
use_directory_urls: false  # so that the site can be read from disk
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: hooks.py
hooks: [docs/hooks.py]
theme:
  name: material
  font: false
  palette: {primary: green}
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 2}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            inherited_members: true
            filters: ["!^_"]
            merge_init_into_class: false
            members_order: source
            docstring_section_style: list
            docstring_options: {warnings: false}
            extensions: [docs/hooks.py:PublicOnly]
nav:
  - Start: [index.md, tutorial.md, rules.md]
  - The benchmark: [benchmark.md, strength.md, speed.md]
  - Playing: [environments.md, agents.md, search.md, positions.md, watching.md]
  - Learning: [your-own.md, training.md, sweeps.md, datasets.md, records.md, libraries.md]
  - Measuring: [evaluation.md, figures.md]
  - Reference: [api.md, references.md, architecture.md, contributing.md]
