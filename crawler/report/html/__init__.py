"""The HTML report. Its templates are in `report/templates/`."""
