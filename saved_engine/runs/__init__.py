"""What a run is, how it is found and exchanged, and the jobs that make runs."""
