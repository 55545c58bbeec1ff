"""llama-server with our drafter in it: building the program, and its command line."""
