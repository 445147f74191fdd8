"""The parts of each page. The scripts that lay them out are in the top-level pages folder."""
