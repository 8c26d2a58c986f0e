"""How people change and check cases.

`editor` makes each change a version, `review` has the labelling queue and the workbook, and `quality` has the checks
and the dataset card.
"""
