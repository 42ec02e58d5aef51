"""A second opinion on the target from small reference models, and what it says of any model's error.

Nothing here knows a method, and no method's predicted class or value depends on it.
"""
