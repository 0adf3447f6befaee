"""Plans, and the steps that the assets take with them."""
