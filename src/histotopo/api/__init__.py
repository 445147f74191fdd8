"""The library as users import it. The pages and the commands call the same functions."""
