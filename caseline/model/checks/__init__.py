"""Gives an output its verdict.

These modules are also copied, as one file, beside every export for DeepEval and Inspect. So they import nothing of
Caseline but each other, and no two of them may define the same name. What Promptfoo has no assertion for is written
again in `caseline/exports/formats/support/*.js`, and the conformance table keeps the two alike.
"""
