"""What is trained, who asks for it, and how far it has come."""
