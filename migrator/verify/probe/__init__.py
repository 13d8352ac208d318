"""The part of `verify` that lives in the program's own process.

It is loaded by path into whichever interpreter runs the program. So it imports nothing else of this project, and
stays valid Python 3.7, the last version that TensorFlow 1.15 supports. It leans on TensorFlow's internals to watch
the program; migrated code never does.
"""
