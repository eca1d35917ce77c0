"""One file for each tool whose results can be read. Each gives a document in the shape of our record."""
