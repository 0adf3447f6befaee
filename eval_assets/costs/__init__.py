"""What runs cost, would cost, and may cost."""
