"""The commands of the CLI. Each imports its work only when run, so that `--help` is quick."""
