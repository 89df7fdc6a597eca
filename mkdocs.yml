site_name: cps_rs

nav:
  - Start: index.md
  - Tasks:
      - A table: tutorial.md
      - Prices: prices.md
      - A forecast: forecasting.md
      - My own model: own_model.md
      - An audit: audit.md
      - A shortlist: shortlist.md
      - Serving: serving.md
  - Working with results:
      - The distribution: distribution.md
      - Evaluation and plots: evaluation.md
      - Streams: streams.md
      - With other libraries: ecosystem.md
  - Methods:
      - What is guaranteed: guarantees.md
      - The learned models: methods.md
      - The exact systems: systems.md
  - Look up:
      - Input and limits: input.md
      - Benchmarks: benchmarks.md
      - Reference: api.md
      - Developing: developing.md

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
