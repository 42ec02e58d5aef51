"""The commands' arguments, messages and exit statuses."""
