"""People label cases: in a queue, where their votes make the answer, or in a workbook."""
