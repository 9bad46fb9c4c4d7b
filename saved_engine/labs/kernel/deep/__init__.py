"""The theory checked on networks trained on composed images."""
