"""Scripts that run beside user code, in a process of their own. They use the standard library only."""
