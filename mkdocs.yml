# Zensical builds the manual from this file.
site_name: preflearn
theme:
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight]
extra_css: [_site/wide.css]
exclude_docs: _site/*.py
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            extensions: [docs/_site/api_page.py]
            inherited_members: true
            filters: public
            separate_signature: true
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            docstring_section_style: list
nav:
  - index.md
  - Guides:
      - guides/python.md
      - guides/best-model.md
      - guides/quality.md
      - guides/search.md
      - guides/clicks.md
      - guides/selection.md
      - guides/choices.md
      - guides/conjoint.md
      - guides/pairs.md
      - guides/text.md
      - guides/asking.md
      - guides/label-ranking.md
      - guides/grades.md
      - guides/layered.md
      - guides/leaderboards.md
      - guides/races.md
      - guides/consensus.md
      - guides/recommendations.md
      - guides/clusters.md
      - guides/own-models.md
      - guides/serving.md
      - guides/export.md
  - Reference:
      - model.md
      - solvers.md
      - papers.md
      - metrics.md
      - files.md
      - api.md
  - Comparisons:
      - benchmarks.md
      - coming-from.md
