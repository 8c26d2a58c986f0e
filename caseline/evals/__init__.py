"""How cases go out to eval tools, and how results come back.

`exports` writes the tools' formats, `results` reads their results, `gate` compares two runs, and `suspects` uses runs
and the cases' text to find wrong labels. The modules beside them store and summarize runs.
"""
