from lightning_da.methods.self_training.clusters import clustering_of as clustering_of
from lightning_da.methods.self_training.committee import COMMITTEE as COMMITTEE
from lightning_da.methods.self_training.committee import neighbour_graph as neighbour_graph
from lightning_da.methods.self_training.committee import smooth as smooth
from lightning_da.methods.self_training.committee import vote as vote
