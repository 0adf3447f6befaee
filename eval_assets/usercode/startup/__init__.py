"""On the PYTHONPATH of user code. Any other module in this folder could shadow one of theirs."""
