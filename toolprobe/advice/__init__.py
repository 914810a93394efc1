"""What to do about results: inspect a reply, explain a failure, pick a route."""
