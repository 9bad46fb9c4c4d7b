"""What is stored, and the jobs that fill the store."""
