# Zensical builds the manual from this file.
site_name: ranpilot
site_dir: build/site
exclude_docs: "*.py"

theme:
  font: false  # Otherwise each page would ask Google for its fonts.
  features: [content.code.copy, navigation.sections]

markdown_extensions: [pymdownx.superfences, {toc: {permalink: true}}]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            heading_level: 3

nav:
  - Home: index.md
  - Tutorials: [tutorials/researcher.md, tutorials/engineer.md, tutorials/track-a.md]
  - Experiments: [campaign.md, tickets.md, link.md, study.md, notices.md, worlds.md, models.md, suites.md, evidence.md]
  - Drive tests: [diagnose.md, planning.md, drive-files.md, assistant.md, cities.md]
  - Track A: [troubleshooting.md]
  - Reference: [glossary.md, python.md, api.md, operations.md, benchmarks.md]
  - Development: [contributing.md, architecture.md]
