"""The Lightning shell round the methods and their data. The only layer that imports Lightning."""
