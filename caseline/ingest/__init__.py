"""How data becomes cases.

`sources` finds files, `readers` turns their bytes into tables, `rows` types a table's rows into cases, `traces` does
the same for production traces, and `merge` joins the result with the stored cases, keeping manual work.
"""
