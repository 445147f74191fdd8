"""Starting the server, who may enter it, and the script that it runs."""
