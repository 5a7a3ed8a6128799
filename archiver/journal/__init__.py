"""What we store on the servers, in a versioned format."""
