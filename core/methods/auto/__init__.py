"""The default adaptation, and its report."""
