"""Tables and arrays from users' files. Nothing here imports torch or unpickles."""
