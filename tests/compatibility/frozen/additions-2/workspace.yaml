load_from:
  - python_file: more_definitions.py
