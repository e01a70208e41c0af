"""Reading what users give: files, tables, variables, Python code and installed plug-ins."""
