"""Reading skops files without running what they hold."""
