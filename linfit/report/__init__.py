"""Results as generic tables and charts. `render` draws them in each format."""
