"""Carries out a plan with libcst transformers. Only this stage writes code. `run.py` lists the passes."""
