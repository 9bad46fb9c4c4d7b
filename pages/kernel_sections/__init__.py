"""The sections of the kernel lab's page."""
