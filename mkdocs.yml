site_name: hushsketch
site_description: Differentially private summaries of Kafka streams and tables
site_dir: build/site
use_directory_urls: false  # so that the built pages open from a folder, with no server
strict: true
hooks: [scripts/settings_page.py, scripts/api_page.py, scripts/site_links.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the system's, so that a page loads nothing from another host
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [scripts/api_page.py]
            filters: ["!^_", "!^model_config$", "!^TERMS$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - Tutorial:
      - From a file to Flink: tutorial.md
  - Recipes:
      - Product analytics: recipes.md
      - A norm in your PyFlink job: recipe-flink.md
      - Topics of texts: recipe-topics.md
      - DataFrames: summarizer.md
      - Notebooks: notebooks.md
      - Testing a job: testing.md
      - A new sketch type: new-types.md
      - Docker and Kubernetes: repository/docker/README.md
  - Explanations:
      - How it works: concepts.md
      - Limits: limits.md
      - Across time: time.md
      - The guarantee: privacy.md
      - The four parts: parts.md
      - Methods: methods.md
      - The shuffle model's guarantee: shuffle-privacy.md
      - Architecture: architecture.md
  - Reference:
      - Jobs:
          - Job files: job-file.md
          - Every setting: settings.md
          - Input: input.md
          - Expressions: expressions.md
          - Lookups: lookups.md
          - Edits and accounts: budgets.md
          - Planning: planning.md
      - Sketch types:
          - table: table.md
          - Experiments: experiments.md
          - frequency: frequency.md
          - distance and density: similarity.md
          - nearest: topics.md
          - workload: workload.md
      - Running:
          - Running jobs: operations.md
          - Kafka and the ledger: kafka.md
          - Flink operators: operators.md
          - The shuffle model: shuffle.md
          - The audit: audit.md
      - Reading:
          - Reading summaries: reading.md
          - Reports: report.md
          - Exports: export.md
      - Python API: api.md
      - Formats:
          - Summaries: format.md
          - Sketches: sketch-formats.md
      - Measurements:
          - Accuracy: accuracy.md
          - Performance: performance.md
          - Benchmarks: repository/benchmarks/README.md
      - glossary.md
      - Changes: repository/CHANGELOG.md

not_in_nav: /repository/
