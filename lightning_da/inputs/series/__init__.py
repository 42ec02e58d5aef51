"""Series as people have them: arrays, .ts files and long logs, turned into windows."""
