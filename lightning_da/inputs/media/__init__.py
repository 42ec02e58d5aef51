"""Photos and sounds: one file a row, in folders, lists and archives."""
