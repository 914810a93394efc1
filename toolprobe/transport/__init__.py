"""Sends requests within the rate limits and the cost cap, and retries transient errors."""
