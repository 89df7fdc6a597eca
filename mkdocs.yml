site_name: cps_rs

nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Tasks:
      - Prices: prices.md
      - My own model: own_model.md
      - Time series: forecasting.md
      - Groups and shift: groups.md
      - An audit: audit.md
      - A shortlist: shortlist.md
      - Counts and zeros: counts.md
      - Small data: small_data.md
      - The distribution: distribution.md
      - Evaluation and plots: evaluation.md
      - Streams: online.md
      - Drift: drift.md
      - scikit-learn, saving and Dask: ecosystem.md
      - Coming from other libraries: migration.md
  - Systems:
      - Which system: choosing.md
      - AutoCPS: auto.md
      - SplitCPS: split.md
      - AdaptiveCPS: adaptive.md
      - LSPM and Dempster–Hill: lspm.md
      - KernelLSPM: kernel.md
      - UniversalCPS: universal.md
  - Methods:
      - What is guaranteed: guarantees.md
      - The talk, reproduced: theory.md
      - Checking your own system: testing.md
  - Reference:
      - Glossary: glossary.md
      - How columns are read: columns.md
      - Input and limits: limits.md
      - Performance: performance.md
      - Every call: benchmarks.md
      - API reference: api.md
      - Architecture: architecture.md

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
