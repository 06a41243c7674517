# The same tools and versions as CI, from the environment that scripts/test sets up.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv-dev/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv-dev/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv-dev/bin/mypy
        language: system
        types: [python]
        pass_filenames: false
      - id: import-layers
        name: import layers
        entry: .venv-dev/bin/lint-imports --no-cache
        language: system
        types: [python]
        pass_filenames: false
