"""From files and tables as people have them to a model's rows. Nothing here unpickles."""
