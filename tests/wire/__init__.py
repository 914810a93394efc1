"""The bytes that we send and read: dialects, services and `inspect`."""
