"""What real conversations did, from the client's own transcripts."""
