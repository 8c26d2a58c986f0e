"""The review workbook: cases go out as an Excel file, and come back as one batch of edits."""
