"""What any package may use. It knows nothing of preferences, and importing one module loads no other library."""
