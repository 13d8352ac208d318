# Files that import each other must be migrated together, so each hook runs once, on all of them.
- id: tf2-migrate
  name: tf2-migrate
  description: Migrate TensorFlow 1 graph code to native TensorFlow 2
  entry: tf2-migrate apply
  language: python
  files: '(^|/)[^./][^/]*\.(py|ipynb)$'
  require_serial: true
- id: tf2-migrate-scan
  name: tf2-migrate scan
  description: Fail on code that tf2-migrate would refuse, and change nothing
  entry: tf2-migrate scan
  language: python
  files: '(^|/)[^./][^/]*\.(py|ipynb)$'
  require_serial: true
