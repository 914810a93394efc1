"""What the tests share: a loopback service, a way to run the command, and a network guard."""
