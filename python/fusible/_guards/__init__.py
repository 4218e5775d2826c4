"""What a function reads and changes besides its arguments.

bytecode.py lists the names that code uses, and kinds.py says what each kind of object can hide. reach.py follows
those names from a function to all that it can read. From that, guards.py tells whether a trace is still good, and
effects.py whether a call changed anything, or drew from one of the generators (generators.py).
"""
