"""What the adapters share. An adapter itself only translates for its platform."""
