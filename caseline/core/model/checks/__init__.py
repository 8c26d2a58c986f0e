"""Gives an output its verdict.

These modules are also copied, as one file, beside every export for DeepEval and Inspect. So they import nothing of
Caseline but each other, and no two of them may define the same name.

For Promptfoo each has a twin of the same name in `caseline/evals/exports/formats/support/*.js`. The twins get their
constants from here, so a pattern must mean the same in JavaScript: it is ASCII, and has no `\\s` or named group. The
conformance table keeps the two alike.
"""
