"""Runs the stages. Each module below calls the next, on a smaller piece of the project.

pipeline     a path -> a `Result`: reads the files, runs the passes, encodes their text
pass_runner  runs a list of passes; `pass_order` lists the built-in ones
parts        the pass `convert-graphs`: spreads the project's independent parts over the cores
grouping     finds one part's programs, and those that must be converted together
attempt      takes one group of programs through analyse, plan, rewrite and check
blame        tells which programs of a refused group are at fault
"""
