from lightning_da.methods.self_training.labelled_rows import LabelledRows as LabelledRows
from lightning_da.methods.self_training.labelled_rows import Sphere as Sphere
