"""The command line: parsing and printing, a module to a command."""
