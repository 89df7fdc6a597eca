site_name: cps_rs
theme:
  name: readthedocs

nav:
  - Start: index.md
  - Choosing and guarantees: guarantees.md
  - The distribution: distribution.md
  - Systems:
      - LSPM and Dempster–Hill: lspm.md
      - KernelLSPM: kernel.md
      - UniversalCPS: universal.md
      - SplitCPS: split.md
  - Groups, weights and shift: groups.md
  - Streams: online.md
  - Drift: drift.md
  - Evaluation and plots: evaluation.md
  - scikit-learn, saving and Dask: ecosystem.md
  - Coming from other libraries: migration.md
  - Checking your own system: testing.md
  - The talk, reproduced: theory.md
  - Input and limits: limits.md
  - Performance: performance.md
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
