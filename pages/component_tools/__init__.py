"""The tabs of /components."""
