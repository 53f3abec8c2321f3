site_name: fastclust
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - from-sklearn.md
  - scores.md
  - mixed-data.md
  - choosing-a-method.md
  - select-k.md
  - choosing-k.md
  - stability.md
  - kmeans.md
  - kmedoids.md
  - agglomerative.md
  - soft-clustering.md
  - describing.md
  - figures.md
  - Examples:
      - examples/tumor_subtypes.md
      - examples/leiden_resolution.md
      - examples/embedding_topics.md
      - examples/customer_segments.md
  - embedding.md
  - dask.md
  - gpu.md
  - benchmarks.md
  - architecture.md
  - api.md
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_toc_entry: false
            show_source: false
            inherited_members: true
            filters: ["!^_"]
