"""What is kept for each agent: its events, its hooks and the messages made of them."""
