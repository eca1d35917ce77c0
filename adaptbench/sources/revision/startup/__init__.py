"""A folder for PYTHONPATH: it holds nothing but what Python should run as it starts."""
