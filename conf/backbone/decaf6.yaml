# The published 4096 DeCAF6 features of Office-Caltech10.
features: decaf6
preprocess: []
