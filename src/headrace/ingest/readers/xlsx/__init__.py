"""Reading one sheet of an Excel workbook."""
