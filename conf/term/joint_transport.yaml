# @package model.terms.joint_transport
# Optimal transport of features and labels together, as in DeepJDOT.
_target_: lightning_da.terms.JointTransport
weight: 0.5           # the term's weight in the loss
distance_weight: 0.1  # the weight of the squared distance, beside the cross-entropy
